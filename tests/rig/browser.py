"""Headless Chromium, for the pages that --html writes."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from .machine import RigError

_FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
          "--disable-component-update --disable-sync --hide-scrollbars").split()
_NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND"
# A plot is drawn in the frame after the one in which it learns its size.
_SETTLE = """const done = arguments[0];
    const next = requestAnimationFrame;
    next(() => next(() => next(() => done())));"""


def _installed(program: str) -> str:
    path = shutil.which(program)
    if not path:
        raise RigError(f"{program} is not on PATH: run 'sudo scripts/install-packages test'")
    return path


class Browser:
    """A context manager. `driver` is Selenium's."""

    def __init__(self) -> None:
        self._profile = tempfile.TemporaryDirectory(prefix="whylat-browser-",
                                                    ignore_cleanup_errors=True)
        options: Any = webdriver.ChromeOptions()
        options.binary_location = _installed("chromium")
        # Chromium will not start as root with its sandbox.
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in (*_FLAGS, _NO_NAMES, *as_root, f"--user-data-dir={self._profile.name}"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver: Any = webdriver.Chrome(service=Service(_installed("chromedriver")),
                                            options=options)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *exception: object) -> None:
        self.driver.quit()
        self._profile.cleanup()

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})

    def open(self, path: Path, fragment: str = "", scheme: str = "light") -> None:
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get("about:blank")
        self.driver.get(path.resolve().as_uri() + fragment)
        self.settle()

    def settle(self) -> None:
        """Waits until the page has drawn what it was asked to, and fails on any complaint."""
        self.driver.execute_async_script(_SETTLE)
        if complaints := self.driver.get_log("browser"):
            raise RigError(f"the page logged {complaints}")

    def evaluate(self, expression: str, *arguments: Any) -> Any:
        return self.driver.execute_script(f"return {expression}", *arguments)

    def element(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map(node => node.textContent)", selector))

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def table(self, label: str) -> list[dict[str, str]]:
        """The rows that are shown, by column title."""
        titles, *rows = self.evaluate(
            "[...arguments[0].rows].map(row => [...row.cells].map(cell => cell.textContent))",
            self.element(f"table[aria-label='{label}']"))
        return [dict(zip(titles, row)) for row in rows]

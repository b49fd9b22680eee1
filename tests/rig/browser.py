"""Headless Chromium and Firefox, for the pages that --html writes."""

import json
import os
import shutil
import signal
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.remote.file_detector import UselessFileDetector

from .host import HostProcess, free_port
from .machine import RigError
from .marionette import Marionette

_FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
          "--disable-component-update --disable-sync --hide-scrollbars").split()
_NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND"
_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0,
                "network.captive-portal-service.enabled": False,
                "network.connectivity-service.enabled": False,
                "dom.ipc.processPrelaunch.enabled": False}
# A plot is drawn in the frame after the one in which it learns its size.
_SETTLE = """const done = arguments[0];
    const next = requestAnimationFrame;
    next(() => next(() => next(() => done())));"""


def _installed(program: str) -> str:
    path = shutil.which(program)
    if not path:
        raise RigError(f"{program} is not on PATH: run 'sudo scripts/install-packages test'")
    return path


class Browser(ABC):
    """A context manager. `driver` is Selenium's."""

    driver: Any

    def __init__(self) -> None:
        self._profile = tempfile.TemporaryDirectory(prefix="whylat-browser-",
                                                    ignore_cleanup_errors=True)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *exception: object) -> None:
        self._quit()
        self._profile.cleanup()

    @abstractmethod
    def _quit(self) -> None: ...

    @abstractmethod
    def _set_scheme(self, scheme: str) -> None: ...

    @abstractmethod
    def _complaints(self) -> list[Any]:
        """What the page has logged since the last call."""

    @abstractmethod
    def resize(self, width: int, height: int) -> None: ...

    def open(self, path: Path, fragment: str = "", scheme: str = "light") -> None:
        self._set_scheme(scheme)
        self.driver.get("about:blank")
        self.driver.get(path.resolve().as_uri() + fragment)
        self.settle()

    def settle(self) -> None:
        """Waits until the page has drawn what it was asked to, and fails on any complaint."""
        self.driver.execute_async_script(_SETTLE)
        if complaints := self._complaints():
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


class Chromium(Browser):
    def __init__(self) -> None:
        super().__init__()
        options: Any = webdriver.ChromeOptions()
        options.binary_location = _installed("chromium")
        # Chromium will not start as root with its sandbox.
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in (*_FLAGS, _NO_NAMES, *as_root, f"--user-data-dir={self._profile.name}"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(_installed("chromedriver")), options=options)

    def _quit(self) -> None:
        self.driver.quit()

    def _set_scheme(self, scheme: str) -> None:
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def _complaints(self) -> list[Any]:
        return list(self.driver.get_log("browser"))

    def resize(self, width: int, height: int) -> None:
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})


class Firefox(Browser):
    def __init__(self) -> None:
        super().__init__()
        port, profile = free_port(), Path(self._profile.name)
        (profile / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in {**_PREFERENCES, "marionette.port": port}.items()))
        self._process = HostProcess(
            [_installed("firefox-esr"), "--headless", "--marionette", "--no-remote",
             "--remote-allow-system-access", "--window-size=1400,1200", "--profile", str(profile)],
            {"HOME": str(profile)}, profile)
        self._process.wait_for(f"Listening on port {port}", timeout=90)
        self._link = Marionette(port)
        executor: Any = self._link
        self.driver = webdriver.Remote(executor, options=webdriver.FirefoxOptions())
        self.driver.file_detector = UselessFileDetector()

    def _quit(self) -> None:
        self._link.close()
        self._process.signal(signal.SIGKILL, group=True)
        self._process.poll(timeout=10)

    def _set_scheme(self, scheme: str) -> None:
        self._link.in_chrome("Services.prefs.setIntPref(...arguments)",
                             "layout.css.prefers-color-scheme.content-override",
                             ["dark", "light"].index(scheme))

    def _complaints(self) -> list[Any]:
        return list(self._link.in_chrome("""
            const logged = Services.console.getMessageArray().map(entry => entry.message);
            Services.console.reset();
            return logged.filter(text => text.includes("file://"));"""))

    def resize(self, width: int, height: int) -> None:
        """Sizes the page alone, since the window cannot be as narrow as a phone."""
        self._link.in_chrome("gBrowser.selectedBrowser.style.cssText = arguments[0]", "; ".join(
            f"{limit}{name}: {size}px" for name, size in (("width", width), ("height", height))
            for limit in ("min-", "max-")))

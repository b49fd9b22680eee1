"""Remakes docs/images/report.png from a run in a guest. `make screenshot` runs it."""

import tempfile
from dataclasses import replace
from pathlib import Path

from .browser import Chromium
from .guest import Guest
from .paths import ROOT
from .specs import SPECS

WIDTH = 1200
MS = 1_000_000


def record_page(folder: Path) -> Path:
    """Linux 6.1 runs Soft-RoCE on the two ends' own CPUs, so that two real cores are enough."""
    with Guest(replace(SPECS["6.1"], cpus=4), folder, "node1") as guest:
        run = guest.spawn_whylat("run", "--cpu", 2, "--peer-cpu", 3, "-D", 5, "--html", "run.html")
        run.wait_for("measuring")
        guest.spawn(guest.program("inject"), "hog", "name=backupd", "cpu=3", f"period={400 * MS}",
                    f"length={20 * MS}")
        print(run.wait().stdout)
    return folder / "run.html"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = record_page(Path(folder))
        with Chromium() as browser:
            browser.resize(WIDTH, 1000)
            browser.open(page)
            bottom = browser.evaluate("arguments[0].getBoundingClientRect().bottom",
                                      browser.element("#outlier"))
            browser.resize(WIDTH, round(bottom) + 10)
            browser.settle()
            browser.driver.save_screenshot(str(ROOT / "docs" / "images" / "report.png"))


if __name__ == "__main__":
    main()

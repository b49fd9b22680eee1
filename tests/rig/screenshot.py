"""Remakes docs/images/report.png from a run between two guests. `make screenshot` runs it."""

import tempfile
from pathlib import Path

from .browser import Browser
from .guest import joined_guests
from .paths import ROOT

WIDTH = 1200
TOKEN = {"WHYLAT_TOKEN": "0123456789abcdef0123456789abcdef"}
MS = 1_000_000


def record_page(folder: Path) -> Path:
    """A task on the server takes the loop's CPU now and then."""
    client, server = joined_guests(folder)
    with client, server:
        serving = server.spawn_whylat("serve", "--cpu", 1, env=TOKEN)
        serving.wait_for("whylat run")
        run = client.spawn_whylat("run", server.address, "--cpu", 1, "-D", 8, "--html", "run.html",
                                  env=TOKEN)
        run.wait_for("measuring")
        server.spawn(server.program("inject"), "hog", "name=backupd", "cpu=1",
                     f"period={500 * MS}", f"length={30 * MS}")
        print(run.wait().stdout)
    return folder / "run.html"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = record_page(Path(folder))
        with Browser() as browser:
            browser.resize(WIDTH, 1000)
            browser.open(page)
            bottom = browser.evaluate("arguments[0].getBoundingClientRect().bottom",
                                      browser.element("#tail"))
            browser.resize(WIDTH, round(bottom) + 10)
            browser.settle()
            browser.driver.save_screenshot(str(ROOT / "docs" / "images" / "report.png"))


if __name__ == "__main__":
    main()

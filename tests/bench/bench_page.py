"""The page of --html: its size, and the time to open it and to redraw it."""

from pathlib import Path

from rig.browser import Chromium

from .harness import Bench

SIZES = (1000, 100000)
# Zooms out and in by turns, so that every other frame has all outliers in view.
REDRAW = """
const done = arguments[0], plot = document.getElementById("scatter"), times = [];
function step() {
    if (times.length === 40)
        return done(times.filter((unused, i) => i % 2).sort((a, b) => a - b)[10]);
    let start;
    requestAnimationFrame(() => { start = performance.now(); });
    plot.dispatchEvent(new KeyboardEvent("keydown", {key: times.length % 2 ? "0" : "+"}));
    requestAnimationFrame(() => { times.push(performance.now() - start); step(); });
}
step();
"""


def run(bench: Bench) -> None:
    def write_page(outliers: int) -> Path:
        path = bench.host.directory / f"{outliers}.html"
        path.write_text(bench.host.run(bench.host.program("constructed_page"), outliers, 1).stdout)
        return path

    def measure(path: Path) -> dict[str, float]:
        browser.open(path)
        return {"size, MB": path.stat().st_size / 1e6,
                "open, ms": browser.evaluate("performance.now()"),
                "redraw, ms": browser.driver.execute_async_script(REDRAW)}

    small, large = map(write_page, SIZES)
    with Chromium() as browser:
        browser.resize(1280, 1000)
        figures = bench.compare({"1,000": lambda: measure(small),
                                 "100,000": lambda: measure(large)}, rounds=6)
    bench.figure_table("outliers", figures)
    bench.at_most("page: redraw of 100,000 outliers, in frames at 60 Hz",
                  figures["100,000"]["redraw, ms"].median * 60 / 1000, 1)

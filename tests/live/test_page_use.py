"""Finding things on the page, links to them, and the page on a phone."""

import csv
import itertools

import pytest
from made_up_runs import MS, ORIGIN, REMOTE, US, Run, Spike, periodic
from pages import IN_BOTH, click, in_view, nanoseconds, number, place_of, selected
from perfetto_reader import read_slices
from recording_format import KINDS

pytestmark = IN_BOTH
pytest_plugins = ["browsers"]

MARKED = 3
OPEN, ABANDONED = 4, 8
LIST = "The worst outliers"
TICKS = periodic(100 * MS, 10 * US, kind="timer", name="scheduler tick")
FILLERS = [f"filler{n}" for n in range(5)]


class Threads(Run):
    """Threads 71 and 72 take turns, and each numbers its iterations from 0.

    A spike's own cause has half of it and the pid 4000 + its thread. Every third spike also has
    five smaller causes, and then the smallest, `tiny`.
    """

    flags = {}

    def opening(self):
        *facts, series = super().opening()
        return [*facts, series | {"shape": MARKED}]

    def iteration(self, at, spike):
        events = [event for event in super().iteration(at, spike) if event["type"] != "gap"]
        if spike:
            span, iteration = events
            turn = self.spikes.index(spike)
            tid = 71 + turn % 2
            iteration |= dict(index=turn // 2, tid=tid, label=f"query {turn}",
                              flags=iteration["flags"] | self.flags.get(turn, 0))
            span |= dict(tid=tid, pid=4000 + tid)
            if turn % 3 == 0:
                span["end"] -= spike.ns // 2
                events[1:1] = self.smaller_causes(span, spike.ns // 2)
        return events

    @staticmethod
    def smaller_causes(span, ns):
        start = span["end"]
        for name, part in [*((name, 19) for name in FILLERS), ("tiny", 5)]:
            end = start + ns * part // 100
            yield span | dict(kind=KINDS.index("irq"), name=name, pid=0, start=start, end=end)
            start = end


def threads():
    return Threads([Spike((5 + 30 * turn) * MS, (100 + turn) * US, name="eth0")
                    for turn in range(60)], name="request")


@pytest.fixture
def show(host, browser):
    def open_page(run, fragment=""):
        host.whylat("report", run.write(host.directory / "run"), "--html", "page.html")
        browser.open(host.directory / "page.html", fragment)
    return open_page


def listed(browser):
    return number(browser.text("#listed").split()[0])


def search(browser, words):
    browser.evaluate("Object.assign(document.querySelector('#worst input'), {value: arguments[0]})"
                     ".dispatchEvent(new Event('input'))", words)
    return listed(browser)


def on_screen(browser, selector):
    return 0 <= place_of(browser, selector)["top"] < browser.evaluate("innerHeight") - 20


def test_a_link_opens_the_outlier_of_its_own_thread_and_scrolls_to_it(browser, show):
    browser.resize(1280, 400)
    show(threads())
    browser.element("#worst input").send_keys("#7")
    assert [row["Thread"] for row in browser.table(LIST)] == ["72", "71"]
    browser.element("#worst tbody tr:last-child button").click()
    link = "#" + browser.driver.current_url.partition("#")[2]
    assert link == "#0/7/71"
    show(threads(), link)
    assert "#7 took 114.2 µs, for query 14" in browser.text("#outlier-headline")
    assert "thread 71" in browser.text("#outlier-headline")
    assert on_screen(browser, "#outlier-headline") and not browser.texts("#bad-link")


def test_a_link_that_matches_nothing_or_too_much_says_so(browser, show):
    show(threads())
    for link, words in [("#0/7", "2 threads have an outlier #7"), ("#0/999", "no such outlier"),
                        ("#0/7/73", "#7 of thread 73"), ("#4/7", "nothing"), ("#junk", "nothing")]:
        browser.driver.execute_script("location.hash = arguments[0]", link)
        browser.settle()
        assert words in browser.text("#bad-link") and on_screen(browser, "#bad-link"), link
    browser.element("#worst tbody button").click()
    assert not browser.texts("#bad-link")


def test_a_cause_finds_its_outliers_also_where_it_is_the_smallest(browser, show):
    show(threads())
    assert search(browser, " TINY ") == 20
    search(browser, " ")
    click(browser, "causes", "button", "tiny")
    assert listed(browser) == in_view(browser) == 20 and on_screen(browser, "#listed")
    assert nanoseconds(browser.table(LIST)[0]["This cause"]) == pytest.approx(157 * US / 40, 0.01)
    click(browser, "worst", "button", "Show all")
    assert listed(browser) == in_view(browser) == 60
    click(browser, "over-time", "label", "eth0")
    assert listed(browser) == in_view(browser) == 20


def test_an_outlier_a_thread_and_a_pid_are_found_by_their_numbers(browser, show):
    show(threads())
    found = {"29": 2, "#29": 2, "2": 2, "71": 30, "thread 72": 30, "#71": 0, "4071": 30,
             "pid 4,072": 30, "407": 0, "query 59": 1}
    assert {words: search(browser, words) for words in found} == found
    show(Run([Spike(1505 * MS, 900 * US), *TICKS]))
    assert search(browser, "#7,525,000") == search(browser, "7525000") == 1
    browser.element("#worst tbody button").click()
    assert selected(browser) == 7525000


def test_open_and_abandoned_outliers_and_losses_show_in_every_format(host, browser, show):
    class Troubled(Threads):
        flags = {59: OPEN, 58: OPEN | ABANDONED}

        def second(self, number):
            loss = dict(type="loss", count=7, reason=1, start=ORIGIN, end=ORIGIN + 1)
            return [*super().second(number), *[loss] * number]

    show(Troubled(threads().spikes, name="request"))
    assert "(still open)" in browser.text("#outlier-headline")
    assert search(browser, "abandoned") == search(browser, "still open") == 1
    assert "7 events lost to a full ring buffer" in browser.text(".warning")
    assert "1 iteration had not ended" in browser.text("#summary")
    table = host.whylat("report", "run", "--csv", "-", "--perfetto", "trace").stdout
    assert {(row["label"], row["state"], row["losses"])
            for row in csv.DictReader(table.splitlines()) if row["state"] != "ended"} == {
        ("query 59", "open", "7 events lost to a full ring buffer"),
        ("query 58", "abandoned", "7 events lost to a full ring buffer")}
    slices = read_slices(host.directory / "trace")
    assert {(each.category, each.arguments[key]) for each in slices for key in ("state", "reason")
            if key in each.arguments} == {
        ("loss", "ring_full"), *itertools.product(("slow", "outlier"), ("open", "abandoned"))}


def test_the_what_if_boxes_are_beside_their_result(browser, show):
    show(threads())
    click(browser, "tail", "label", "eth0")
    box, result = place_of(browser, "#tail :checked"), place_of(browser, "#tail tr:last-child b")
    assert "ticked" in browser.text("#tail tbody tr:last-child")
    assert abs(result["top"] - box["top"]) < 300
    assert browser.evaluate("document.activeElement.checked")


# Text that leaves its section or the plot that draws it, and texts that lie on each other.
LAYOUT_FAULTS = """(() => {
    const faults = [], boxes = [];
    const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const text = walker.currentNode, range = document.createRange();
        const frame = text.parentNode.closest("svg, section, main").getBoundingClientRect();
        range.selectNodeContents(text);
        if (!text.data.trim() || !text.parentNode.checkVisibility())
            continue;
        for (const box of range.getClientRects()) {
            if (box.left < frame.left - 1 || box.right > frame.right + 1)
                faults.push(`clipped: ${text.data}`);
            for (const [other, data] of boxes) {
                if (Math.min(box.right, other.right) - Math.max(box.left, other.left) > 2 &&
                    Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top) > 5)
                    faults.push(`${text.data} over ${data}`);
            }
            boxes.push([box, text.data]);
        }
    }
    return faults;
})()"""


@pytest.mark.parametrize("command", ["report a", "report a b", "diff a b"])
def test_on_a_phone_no_text_is_clipped_or_overprinted(host, browser, command):
    long = dict(name="kworker/u16:3-events_unbound", detail="flush_memcg_stats_dwork")
    spikes = periodic(50 * MS, 300 * US, phase=5 * MS, side=REMOTE, **long)
    for name, own in [("a", TICKS + spikes), ("b", TICKS)]:
        Run(own, f"node-{name}.example.com", "server", median=50).write(host.directory / name)
    host.whylat(*command.split(), "--html", "page.html")
    browser.resize(390, 800)
    browser.open(host.directory / "page.html")
    assert browser.evaluate("[innerWidth, document.documentElement.scrollWidth <= 390]") == [
        390, True]
    assert browser.evaluate(LAYOUT_FAULTS) == []


def test_the_page_of_a_diff_agrees_with_its_json(host, browser):
    name = "</script><b id=odd>"
    Run(TICKS + periodic(40 * MS, 300 * US, phase=2 * MS, name=name),
        facts={"host.governor": "powersave"}).write(host.directory / "a")
    Run(TICKS, facts={"host.governor": "performance"}).write(host.directory / "b")
    document = host.whylat_json("diff", "a", "b", "--html", "page.html")
    browser.open(host.directory / "page.html")
    (result,) = document["results"]
    assert browser.text(".verdict") == document["headline"] and not browser.texts("#odd")
    rows = browser.table("Figures") + browser.table("Causes")
    for shown, row in zip(rows, [*result["figures"].values(), *result["causes"]], strict=True):
        assert shown["Verdict"] == {"lower": "better", "noise": "noise"}[row["change"]]
        assert nanoseconds(shown["Before"]) == pytest.approx(row["before"]["value"], rel=0.01)
    assert rows[-2]["Cause"] == name and len(browser.texts(".curve")) == 2
    assert browser.table("Set-up")[0]["Before and after"] == "powersave → performance"

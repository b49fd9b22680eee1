"""The page of --html in a browser. tests/programs/constructed_page.c makes the known reports."""

import itertools
import math
import re

import pytest
from pages import IN_BOTH, click, in_view, nanoseconds, number, place_of, selected
from selenium.webdriver import ActionChains, Keys

from accuracy.injections import Chained
from accuracy.stage import Stage

pytest_plugins = ["browsers"]

TAIL = "Percentiles without each cause"


@pytest.fixture
def construct(host, browser, tmp_path):
    def open_page(outliers, hosts=1, name=None, **options):
        path = tmp_path / "page.html"
        names = [name] if name else []
        path.write_text(host.run(host.program("constructed_page"), outliers, hosts, *names).stdout)
        browser.open(path, **options)
    return open_page


def press(browser, *keys):
    ActionChains(browser.driver).send_keys(*keys).perform()
    browser.settle()


def point_at(browser, x, y):
    actions = ActionChains(browser.driver, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
    return actions


def centre(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def constructed_latencies(outliers, without):
    """What the program's own comment says, less the causes named in `without`."""
    latencies = [2000] * (9 * outliers)
    for n in range(outliers):
        causes = ({"backupd": 998000 + 10 * n} if n % 100 == 50 else
                  {"eth0": 30000, "NET_RX": 18000} if n % 10 == 0 else
                  {"scheduler tick": 8000 + n * 7919 % 2000})
        latencies.append(2000 + sum(ns for name, ns in causes.items() if name not in without))
    return sorted(latencies)


def check_tail(row, latencies):
    for title, shown in list(row.items())[1:]:
        percent = 100 if title == "max" else float(title[1:])
        rank = math.ceil(round(percent / 100 * len(latencies), 6))
        assert nanoseconds(shown) == pytest.approx(latencies[rank - 1], rel=0.01), (row, title)


@IN_BOTH
def test_the_tail_without_each_cause_is_that_of_the_shortened_iterations(browser, construct):
    construct(2345)
    for cause in ("scheduler tick", "backupd"):
        click(browser, "tail", "label", cause)
        click(browser, "over-time", "label", cause)
    *rows, combined = browser.table(TAIL)
    assert len(rows) == 5
    for row in rows:
        check_tail(row, constructed_latencies(2345, row["Latency"]))
    check_tail(combined, constructed_latencies(2345, "scheduler tick, backupd"))
    assert in_view(browser) == 235 - 23


@IN_BOTH
def test_a_click_on_a_spike_shows_its_nested_events_on_their_host(browser, construct):
    construct(100, fragment="#0/300")
    browser.evaluate("scrollTo(0, 0)")
    x, y = centre(place_of(browser, "#scatter .cursor"))
    box = place_of(browser, "#scatter")
    pixel = browser.evaluate("[...document.querySelector('canvas').getContext('2d')"
                             ".getImageData(...arguments, 1, 1).data]", x - box["x"], y - box["y"])
    assert pixel == [0, 158, 115, 255], "the colour of the third largest cause"

    construct(100)
    assert selected(browser) == 500
    assert browser.texts("#timeline .blamed") == ["preempt: backupd, 998.5 µs"]
    assert "server cpu 5" in browser.text("#timeline .lane title")
    point_at(browser, x + 3, y - 2).click().perform()
    browser.settle()
    assert selected(browser) == 300
    assert browser.driver.current_url.endswith("#0/300")
    assert [(row["Where"], row["Cause"], row["Time"])
            for row in browser.table("Causes of this outlier")] == [
        ("node0 cpu 3", "eth0", "30.0 µs"), ("node0 cpu 3", "NET_RX", "18.0 µs")]
    irq, softirq = browser.evaluate("[...document.querySelectorAll('#timeline .blamed rect')]"
                                    ".map(node => node.getBoundingClientRect().toJSON())")
    assert irq["left"] < softirq["left"] < softirq["right"] < irq["right"]
    assert softirq["top"] > irq["bottom"] - 3
    assert softirq["width"] / irq["width"] == pytest.approx(18 / 48, rel=0.02)


@IN_BOTH
def test_dragging_zooms_to_the_stretch_of_time(browser, construct):
    construct(1000)
    band = place_of(browser, "#scatter .usual")
    point_at(browser, band["x"] + band["width"] / 4, band["y"]).click_and_hold() \
        .move_by_offset(round(band["width"] / 10), 0).release().perform()
    browser.settle()
    assert in_view(browser) == pytest.approx(100, abs=2)
    assert "1.20 s" in browser.texts("#scatter .tick")
    browser.element("#over-time [aria-label='Reset the zoom']").click()
    browser.settle()
    assert in_view(browser) == 1000


def tab_to(browser, identifier):
    for _ in range(20):
        ActionChains(browser.driver).send_keys(Keys.TAB).perform()
        if browser.evaluate("document.activeElement.id") == identifier:
            return
    pytest.fail(f"Tab does not reach #{identifier}")


@IN_BOTH
def test_the_keyboard_alone_reaches_any_outlier_and_event(browser, construct):
    construct(1000)
    tab_to(browser, "scatter")
    press(browser, Keys.DOWN, Keys.DOWN, Keys.UP)
    assert selected(browser) == 8500
    press(browser, "+", "+", Keys.LEFT)
    assert (selected(browser), in_view(browser)) == (8490, pytest.approx(250, abs=1))
    press(browser, "0", Keys.HOME, *[Keys.RIGHT] * 10)
    assert (selected(browser), in_view(browser)) == (9600, 1000)

    tab_to(browser, "timeline")
    press(browser, *[Keys.RIGHT] * 3)
    assert browser.text("#current-event").startswith("softirq: NET_RX · node0 cpu 3, +20.0 µs")
    before = place_of(browser, "#timeline .current rect")["width"]
    press(browser, Keys.ENTER)
    assert place_of(browser, "#timeline .current rect")["width"] > 1.5 * before


def test_past_its_share_a_report_plots_the_worst_and_says_so(browser, construct):
    construct(110000, hosts=2, fragment="#1/1099700")
    assert 100000 <= in_view(browser) < 110000
    assert "of the 110,000 outliers: all above 10.2 µs" in browser.text("#over-time")
    assert "timeline is not in the page" in browser.text("#outlier")
    browser.element("#outlier p button").click()
    browser.settle()
    assert browser.texts("#timeline .blamed")[0] == "irq: eth0, 48.0 µs"
    assert "≤" not in "".join(browser.table(TAIL)[0].values())


@IN_BOTH
def test_outside_text_stays_text_and_nothing_is_fetched(browser, construct):
    name = "</script><!--<b id=odd>\"'&lt\u202e\x1b"
    construct(100, hosts=2, name=name)
    for summary in browser.driver.find_elements("css selector", "summary"):
        summary.click()
    browser.settle()
    shown = name.replace("\u202e", "\\u202e").replace("\x1b", "\\x1b")
    for part in ("title", "h1", "#overview", "#summary", ".legend", "#timeline", ".stack",
                 "#causes", "#advice code", "#tail", "#worst", "#measurement li",
                 "#measurement td"):
        assert shown in browser.text(part), part
    assert browser.texts("#odd") == []
    assert browser.evaluate("performance.getEntriesByType('resource')") == []


def test_several_hosts_are_ranked_and_each_can_be_opened(browser, construct):
    construct(400, hosts=3)
    assert [row["Host"] for row in browser.table("Overview")] == [
        f"node{n} ↔ server" for n in range(3)]
    browser.element("#overview tr:last-child td button").click()
    browser.settle()
    assert "node2" in browser.text("h1")
    assert in_view(browser) == 100


def test_a_quiet_run_reads_well(browser, construct):
    construct(0)
    assert browser.text(".verdict") == "None of 1,000 iterations took longer than 4.00 µs."
    assert not re.search("NaN|undefined|null", browser.text("main"))


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "normal": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "protanopia": ((0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)),
    "deuteranopia": ((0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)),
    "tritanopia": ((1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)),
}
RGB_TO_RELATIVE_XYZ = ((0.434, 0.376, 0.190), (0.213, 0.715, 0.072), (0.018, 0.109, 0.873))


def cielab(colour, vision):
    def times(matrix, vector):
        return [min(1, max(0, sum(a * b for a, b in zip(row, vector)))) for row in matrix]

    linear = [(channel / 255) ** 2.2 for channel in bytes.fromhex(colour.strip()[1:])]
    x, y, z = (value ** (1 / 3) for value in times(RGB_TO_RELATIVE_XYZ, times(vision, linear)))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_colours_stay_apart_for_the_colour_blind(browser, construct, scheme):
    construct(100, scheme=scheme)
    colours = browser.evaluate(
        "arguments[0].map(name => getComputedStyle(document.body).getPropertyValue(name))",
        ["--card", *(f"--group-{group}" for group in range(8))])
    assert [(name, a, b) for name, vision in VISIONS.items()
            for a, b in itertools.combinations(colours, 2)
            if math.dist(cielab(a, vision), cielab(b, vision)) < 15] == []
    shapes = browser.evaluate("[...document.querySelectorAll('.legend path')]"
                              ".map(node => node.getAttribute('d'))")
    assert len(set(shapes)) == len(shapes) == 4


def test_the_page_of_a_run_agrees_with_its_json_live_and_replayed(host, browser, tmp_path):
    document = host.whylat_json("run", "--transport", "spin", "-D", "300ms", "--html", "live.html",
                                "--record", "run.wlr")
    host.whylat("report", "run.wlr", "--html", "replayed.html")
    (result,) = document["results"]
    for page in ("live.html", "replayed.html"):
        browser.open(tmp_path / page)
        assert in_view(browser) == min(result["outlier_count"], 200000) > 0
        assert selected(browser) == result["outliers"][0]["iteration"]
        assert browser.texts("#timeline .span")
        top = next(row for row in browser.table("Causes") if row["Kind"])
        assert top["Kind"] == result["causes"][0]["kind"]
        assert nanoseconds(top["Lost"]) == pytest.approx(result["causes"][0]["ns"], rel=0.01)
        assert browser.texts("#advice li div > code") == [
            advice["command"] for advice in document["advice"] if advice["command"]]

    host.whylat("report", "run.wlr", "run.wlr", "--html", "both.html")
    browser.open(tmp_path / "both.html")
    assert len(browser.table("Overview")) == 2


@IN_BOTH
def test_the_page_of_a_count_agrees_with_its_json(host, browser, tmp_path):
    document = host.whylat_json("count", "--html", "count.html", "--", "sh", "-c",
                                "dd if=/dev/zero of=/dev/null count=1234; true")
    browser.open(tmp_path / "count.html")
    assert {(row["Process"], number(row["Syscalls"]), number(row["Page faults"]))
            for row in browser.table("Processes")} == {
        (process["comm"], process["syscalls"], process["page_faults"])
        for process in document["processes"]}
    browser.driver.find_element("xpath", "//button[.='dd']").click()
    (dd,) = (process for process in document["processes"] if process["comm"] == "dd")
    for row in browser.table("Syscalls"):
        assert number(row["Count"]) == dd["syscalls_by_name"][row["Syscalls"]]


def test_the_page_of_a_profile_agrees_with_its_json(host, browser, tmp_path):
    document = host.whylat_json("profile", "--stacks", "--html", "profile.html", "--", "sh", "-c",
                                "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done")
    browser.open(tmp_path / "profile.html")
    assert [number(row["Samples"]) for row in browser.table("Addresses")] == [
        row["count"] for row in document["rows"][:25]]
    browser.driver.find_element("xpath", "//button[.='Processes']").click()
    assert browser.table("Processes")[-1]["Cumulative"] == "100.00%"
    browser.element("#flame").send_keys(Keys.DOWN, Keys.ENTER)
    browser.settle()
    assert browser.text("#current-frame").startswith("sh: ")
    assert browser.texts("#flame .frame")[:2] == ["all", "sh"]
    assert not re.search(r"\b(NaN|undefined)\b", browser.text("#summary, #hits .number"))


@IN_BOTH
def test_a_chain_has_a_lane_and_an_arrow_for_each_thread(host, browser):
    stage = Stage(host, host, records=True)
    Chained("pipe", 2, "sleep")(stage, 3, 0)
    host.whylat("report", stage.recording.name, "--cause", "clock_nanosleep", "--html", "page.html")
    browser.open(host.directory / "page.html")
    lanes = " ".join(browser.texts("#timeline .lane title"))
    assert re.search(r"server1 .*server2 ", lanes), lanes
    assert len(browser.texts("#timeline .wake")) >= 2

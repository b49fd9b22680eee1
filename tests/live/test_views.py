"""Views change no totals. A narrowed view says so first, and divides by what it covers."""

import csv
import json
import random
import re

import pytest
from made_up_runs import MS, ORIGIN, REMOTE, SECOND, US, Run, Spike, periodic
from pages import in_view, nanoseconds, number

pytest_plugins = ["browsers"]

TICKS = periodic(100 * MS, 10 * US, seconds=4, kind="timer", name="scheduler tick")
BIG = Spike(1505 * MS, 900 * US, "softirq", "NET_RX")
RUN = Run([*TICKS, Spike(505 * MS, 200 * US), Spike(515 * MS, 50 * US, None), BIG], seconds=4)


def write_all(host, *arguments):
    """Writes page.html, and gives the text, the JSON, and the rows of the CSV."""
    text = host.whylat("report", *arguments, "--csv", "csv", "--html", "page.html").stdout
    with open(host.directory / "csv", newline="") as rows:
        return text, host.whylat_json("report", *arguments), list(csv.DictReader(rows))


@pytest.mark.parametrize("flags, words, count, lost, covered", [
    ("", None, 43, 1550 * US, 4 * SECOND),
    ("--from 1s --to 2s", "from 1.00 s up to 2.00 s into the run", 11, 1000 * US, SECOND),
    ("--from 3s --to 9s", "from 3.00 s up to 9.00 s into the run", 10, 100 * US, SECOND),
    ("--cause timer", "with a part for timer", 40, 400 * US, 4 * SECOND),
    ("--cause nmi", "with a part for nmi", 0, 0, 4 * SECOND),
    ("--threshold 100us", None, 2, 1100 * US, 4 * SECOND),
])
@pytest.mark.parametrize("top", [1, 1000])
def test_every_format_gives_the_same_totals(host, browser, flags, words, count, lost, covered, top):
    text, document, rows = write_all(host, RUN.write(host.directory / "run"), "--top", top,
                                     *flags.split())
    (result,) = document["results"]
    assert (document["narrowed"], result["outlier_count"], result["excess_ns"],
            result["covered_ns"]) == (words, count, lost, covered)
    assert sum(cause["ns"] for cause in result["causes"]) + result["unexplained_ns"] == lost
    assert len(rows) == min(top, count)
    for row in rows:
        assert [row[key] for key in ("narrowed", "total_outliers", "total_excess_ns", "covered_ns")
                ] == [words or "", str(count), str(lost), str(covered)]

    browser.open(host.directory / "page.html")
    (in_text,) = (line for line in text.splitlines() if " above " in line)
    for headline in (in_text, browser.text(".verdict")):
        assert (words or "") in headline and ("20,000,000" in headline) == (not words)
        if count:
            assert number(headline.split()[0]) == count == in_view(browser)
            assert nanoseconds(re.search(r"lost ([\d.]+ \w+)", headline)[1]) == lost
        if count and words:
            assert nanoseconds(re.search(r" in ([\d.]+ \w+)", headline)[1]) == covered


def test_the_page_of_one_outlier_does_not_pass_for_the_run(host, browser):
    RUN.write(host.directory / "run")
    host.whylat("report", "run", "--outlier", 7525000, "--html", "page.html")
    browser.open(host.directory / "page.html")
    assert browser.text(".verdict").startswith("1 outlier above 5.00 µs numbered #7,525,000 lost")
    assert "iterations" not in browser.text("#summary, #scatter")


@pytest.mark.parametrize("flags, order", [("", ["short", "long"]), ("--to 1s", ["long", "short"])])
def test_a_ranking_divides_by_what_it_covers_in_every_format(host, browser, flags, order):
    """Both lose all in their first second: the long run more, but less for each of its seconds."""
    for name, seconds, ns in [("long", 8, 300 * US), ("short", 1, 100 * US)]:
        Run(periodic(100 * MS, ns, seconds=1), name, seconds=seconds).write(host.directory / name)
    text, document, rows = write_all(host, "long", "short", *flags.split())
    browser.open(host.directory / "page.html")
    shown = browser.table("Overview")
    assert [each["host"] for each in document["hosts"]] == [row["Host"] for row in shown] == order
    assert re.findall(r"^ +\d+  (\w+)", text, re.MULTILINE) == order
    assert list(dict.fromkeys(row["host"] for row in rows)) == order
    for row, each in zip(shown, document["hosts"]):
        assert float(row["Share of time lost"][:-1]) == pytest.approx(
            each["lost_ns_per_second"] / 1e7, abs=0.006)
    for headline in (text.splitlines()[0], document["narrowed"] or "", rows[0]["narrowed"],
                     rows[-1]["narrowed"], browser.text("#overview h2")):
        assert ("up to 1.00 s into the run" in headline) == bool(flags)


@pytest.mark.parametrize("unexplained, largest", [(0, "eth0"), (900 * US, "unexplained")])
def test_the_overview_and_the_summary_name_one_largest_cause(host, browser, unexplained, largest):
    """The tick has the most at one end, and eth0 the most at both together."""
    spikes = [Spike(5 * MS, 400 * US, "timer", "tick"), Spike(15 * MS, 300 * US),
              Spike(25 * MS, 300 * US, side=REMOTE)]
    Run(spikes + [Spike(35 * MS, unexplained, None)] * bool(unexplained), peer="server"
        ).write(host.directory / "run")
    host.whylat("report", "run", "run", "--html", "page.html")
    browser.open(host.directory / "page.html")
    in_overview = browser.table("Overview")[0]["Largest cause"]
    in_summary = browser.text(".verdict")
    assert largest in in_overview and largest in in_summary
    assert re.search(r"\d+%", in_overview)[0] == re.search(r"\d+%", in_summary)[0]


def test_top_and_replay_change_no_total_of_a_real_run(host):
    def totals(document):
        (result,) = document["results"]
        return {key: value for key, value in result.items() if key != "outliers"}

    live = host.whylat_json("run", "--transport", "spin", "-D", "300ms", "--record", "run")
    for flags in ([], ["--top", 1], ["--top", 1000000], ["--html", "page.html"]):
        assert totals(host.whylat_json("report", "run", *flags)) == totals(live), flags
    (ranked,) = host.whylat_json("report", "run", "run")["hosts"]
    assert ranked["lost_ns"] == 2 * totals(live)["excess_ns"]


def test_a_long_list_is_the_same_whether_or_not_timelines_are_kept(host):
    """--worst keeps every outlier in full, and --top keeps those after the first 1,000 in brief."""
    class Sampled(Run):
        def iteration(self, at, spike):
            if spike and spike.ns % 3 == 0:
                yield dict(type="sample", time=ORIGIN + at + 50, ip=spike.ns, symbol="hot", tid=10)
            yield from super().iteration(at, spike)

    chance = random.Random(1)
    Sampled([Spike(at, chance.randrange(10, 400) * US, *chance.choice(
        [("irq", "eth0"), ("timer", "tick"), (None,)])) for at in range(500 * US, 4 * SECOND, MS)],
        seconds=4).write(host.directory / "run")
    for count in (1001, 2500, 5000):
        written = []
        for flag in ("--top", "--worst"):
            host.whylat("report", "run", flag, count, "--json", "json", "--csv", "csv",
                        "--perfetto", "trace")
            written.append([(host.directory / name).read_bytes()
                            for name in ("json", "csv", "trace")])
        assert written[0] == written[1]
        outliers = json.loads(written[0][0])["results"][0]["outliers"]
        assert len(outliers) == min(count, 4000) and any(each["samples"] for each in outliers[-99:])


def test_the_pauses_of_a_loop_are_not_counted_as_measured(host):
    class Paused(Run):
        def second(self, number):
            start = ORIGIN + number * SECOND + 700 * MS
            return [*super().second(number), dict(type="pause", start=start, end=start + 200 * MS)]

    Paused([BIG]).write(host.directory / "run")
    for flags, covered in [([], 1600 * MS), (["--from", "800ms"], 900 * MS)]:
        assert host.whylat_json("report", "run", *flags)["results"][0]["covered_ns"] == covered
        (ranked,) = host.whylat_json("report", "run", "run", *flags)["hosts"]
        assert ranked["measured_ns"] == 2 * covered
    lost = host.whylat_json("diff", "run", "run")["results"][0]["figures"]["lost"]
    assert lost["before"]["value"] == BIG.ns / 1.6

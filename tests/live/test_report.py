"""`whylat report` on made-up runs: narrowing, ranking, CSV and --fail-above."""

import csv
import io

import pytest
from made_up_runs import MS, ORIGIN, REMOTE, SECOND, US, Run, Spike, periodic
from recording_format import write_events
from rig.verdicts import blamed_ns, check_invariants

TICKS = periodic(100 * MS, 10 * US, kind="timer", name="scheduler tick")
BIG = Spike(1505 * MS, 900 * US, "softirq", "NET_RX")
RUN = Run([*TICKS, Spike(505 * MS, 200 * US), BIG])
HOSTILE = '=cmd|"x",\x1b[2J\n'


@pytest.fixture
def recording(tmp_path):
    return RUN.write(tmp_path / "run.wlr")


def result_of(host, *arguments):
    document = host.whylat_json("report", *arguments)
    check_invariants(document)
    (result,) = document["results"]
    return result


def test_the_report_holds_what_was_put_in(host, recording):
    result = result_of(host, recording)
    assert (result["latency"]["count"], result["latency"]["max"]) == (10**7, 900200)
    assert [(cause["name"], cause["count"], cause["ns"]) for cause in result["causes"]] == [
        ("NET_RX", 1, 900 * US), ("scheduler tick", 20, 200 * US), ("eth0", 1, 200 * US)]


@pytest.mark.parametrize("flags, count", [
    ("--from 1s", 11), ("--from 0", 22), ("--to 1", 11), ("--from 450ms --to 550ms", 2),
    (f"--from @{ORIGIN + BIG.at}", 5), ("--cause timer", 20), ("--cause irq,softirq", 2),
    ("--cause NET_", 1), ("--cause irq --cause tick", 21), ("--cause nmi", 0),
    ("--threshold 100us", 2), ("--threshold 5us", 22), ("--threshold 100us --to 1s", 1),
])
def test_narrowing_keeps_just_those_outliers(host, recording, flags, count):
    result = result_of(host, recording, *flags.split())
    assert result["outlier_count"] == count
    assert result["latency"]["count"] == 10**7


def test_the_unexplained_can_be_picked_out(host, tmp_path):
    path = Run([BIG, Spike(5 * MS, 50 * US, None)]).write(tmp_path / "run.wlr")
    assert result_of(host, path, "--cause", "unexplained")["excess_ns"] == 50 * US


@pytest.mark.parametrize("flags", ["--outlier 7525000", "--outlier #7,525,000", "--worst 1"])
def test_one_outlier_prints_its_timeline(host, recording, flags):
    text = host.whylat("report", recording, *flags.split()).stdout
    assert text.count("#") == 1 and "#7,525,000" in text
    assert "NET_RX" in text.partition("timeline")[2] and "eth0" not in text


@pytest.mark.parametrize("flags, status, message", [
    ("--outlier 1", 1, "iteration 1 is not an outlier"),
    ("--outlier first", 2, "--outlier takes"),
    ("--threshold 1us", 1, "holds only the iterations above 5.00 us"),
    ("--from 3s", 1, "which lasts 2.00 s"),
    ("--from 1s --to 500ms", 1, "leave nothing"),
    ("--to noon", 2, "--to takes"),
    ("--cause a,b", 2, "at most one culprit"),
    ("--folded stacks", 1, "--folded needs one of profile"),
    ("--info --from 1", 2, "--info makes no report"),
    ("run.wlr --outlier 1", 2, "take one recording"),
    ("--json - --csv -", 2, "only one format"),
    ("--json run.wlr", 1, "is a recording"),
    ("--json out --csv ./out", 1, "both name"),
    ("--json missing/out", 1, "No such file"),
    ("--fail-above p99", 2, "FIGURE=TIME"),
    ("--fail-above p101=1us", 2, "FIGURE=TIME"),
    ("--fail-above max=5", 2, "FIGURE=TIME"),
])
def test_what_cannot_be_answered_is_refused_and_nothing_is_written(host, recording, flags, status,
                                                                   message):
    before = recording.read_bytes()
    refusal = host.whylat("report", recording, "--html", "page", *flags.split(), status=status)
    assert message in refusal.stderr and not refusal.stdout
    assert recording.read_bytes() == before and not (host.directory / "page").exists()


def test_a_full_disk_fails_one_format_and_spares_the_others(host, recording):
    run = host.whylat("report", recording, "--json", "/dev/full", "--csv", "out", status=1)
    assert run.stderr.count("No space left") == 1
    assert "NET_RX" in run.stdout and "NET_RX" in host.read("out")


@pytest.mark.parametrize("limits, failed", [
    ("p99.9=3us", []), ("max=900.2us", []), ("max=900199ns", ["max"]),
    ("p99_9999=5us", ["p99.9999"]), ("median=1ns,p99=1ms,mean=199ns", ["median", "mean"]),
    ("min=200ns,stddev=1ns", ["stddev"]),
])
def test_fail_above_names_each_figure_over_its_limit(host, recording, limits, failed):
    run = host.whylat("report", recording, "--fail-above", limits, status=3 if failed else 0)
    assert [line.split()[4] for line in run.stderr.splitlines()] == failed
    assert "NET_RX" in run.stdout


def test_fail_above_does_not_pass_a_run_that_measured_nothing(host, tmp_path):
    empty = write_events(tmp_path / "empty.wlr", [list(RUN.opening())])
    run = host.whylat("report", empty, "--fail-above", "max=1s", status=3)
    assert "no latency was measured" in run.stderr


def rows_of(host, *arguments):
    return list(csv.DictReader(io.StringIO(host.whylat(*arguments, "--csv", "-").stdout),
                               strict=True))


def test_the_csv_rows_of_an_outlier_add_up_to_its_excess(host, tmp_path):
    path = Run([BIG, Spike(5 * MS, 50 * US, None)]).write(tmp_path / "run.wlr")
    assert [(row["iteration"], row["kind"], row["ns"], row["excess_ns"], row["host"], row["self"])
            for row in rows_of(host, "report", path)] == [
        ("7525000", "softirq", "900000", "900000", "node1", "false"),
        ("25000", "unexplained", "50000", "50000", "", "")]


@pytest.mark.parametrize("command", ["report a", "report a a", "diff a a", "report --info a"])
def test_outside_text_stays_text(host, tmp_path, command):
    Run([Spike(5 * MS, 50 * US, name=HOSTILE)], host=HOSTILE, name=HOSTILE).write(tmp_path / "a")
    text = host.whylat(*command.split()).stdout
    assert "\x1b" not in text and "=cmd" in text
    if "--info" not in command:
        cells = {cell for row in rows_of(host, *command.split()) for cell in row.values()}
        assert {cell for cell in cells if "cmd" in cell} == {"'=cmd|\"x\",\\x1b[2J\\x0a"}


@pytest.fixture
def cluster(tmp_path):
    """node2 loses the most in all, but over four times as long as node3."""
    runs = [Run(TICKS, "node1"),
            Run(periodic(100 * MS, 30 * US, seconds=4), "node2", seconds=4),
            Run([*TICKS[:10], Spike(5 * MS, 700 * US, "softirq", "NET_RX")], "node3", seconds=1)]
    return [run.write(tmp_path / f"{run.host}.wlr").name for run in runs]


def test_hosts_rank_by_the_time_lost_in_a_second(host, cluster):
    document = host.whylat_json("report", *cluster)
    assert [(each["host"], each["lost_ns_per_second"], each["causes"][0]["name"])
            for each in document["hosts"]] == [
        ("node3", 800 * US, "NET_RX"), ("node2", 300 * US, "eth0"),
        ("node1", 100 * US, "scheduler tick")]
    assert [(cause["name"], cause["hosts"]) for cause in document["causes"]] == [
        ("eth0", 1), ("NET_RX", 1), ("scheduler tick", 2)]
    assert [result["file"] for result in document["results"]] == cluster
    text = host.whylat("report", *cluster, "--html", "page").stdout
    assert text.index("node3") < text.index("node2") < text.index("node1")
    assert "whylat report node3.wlr" in text
    assert all(name in host.read("page") for name in cluster)
    assert sum(int(row["ns"]) for row in rows_of(host, "report", *cluster)) == 2200 * US


def test_a_ranking_can_be_narrowed_and_gated(host, cluster):
    narrowed = host.whylat_json("report", *cluster, "--cause", "timer", "--to", "500ms")["hosts"]
    assert [(each["host"], each["lost_ns"], each["measured_ns"]) for each in narrowed] == [
        ("node1", 50 * US, SECOND // 2), ("node3", 50 * US, SECOND // 2), ("node2", 0, SECOND // 2)]
    gate = host.whylat("report", *cluster, "--fail-above", "max=100us", status=3)
    assert gate.stderr.count("over budget") == 1 and "node3: max" in gate.stderr


def test_a_bad_file_is_named_and_the_others_are_ranked(host, cluster):
    (host.directory / "junk").write_text("not a recording")
    document = host.whylat_json("report", "junk", *cluster, status=1)
    assert document["unread"] == ["junk"] and len(document["hosts"]) == 3


def test_a_peer_is_charged_with_its_own_causes_and_the_path_with_the_rest(host, tmp_path):
    spikes = [Spike(5 * MS, 400 * US, side=REMOTE), Spike(15 * MS, 20 * US),
              Spike(25 * MS, 100 * US, None)]
    paths = [Run(spikes, client, "server").write(tmp_path / client) for client in ("a", "b")]
    assert blamed_ns(result_of(host, paths[0]), side="remote") == 400 * US
    assert [(each["host"], each["peer"], each["recordings"], each["lost_ns"])
            for each in host.whylat_json("report", *paths)["hosts"]] == [
        ("server", None, 2, 800 * US), ("a", "server", 1, 100 * US), ("b", "server", 1, 100 * US),
        ("a", None, 1, 20 * US), ("b", None, 1, 20 * US)]


@pytest.mark.parametrize("operation, lost_ns", [("write", 2 * 190 * MS * 5), ("send", 0)])
def test_a_path_that_is_always_slow_ranks_first_in_its_test(host, tmp_path, operation, lost_ns):
    def record(client, median, headline):
        return Run([], client, "server", median=median, threshold=SECOND, verbs=True,
                   facts={"headline": f"mlx5_0:1  RC {headline}"}).write(tmp_path / client)

    paths = [record("good", 10 * US, "write"), record("slow", 200 * US, operation)]
    first, second, *_ = host.whylat_json("report", *paths)["hosts"]
    assert first["lost_ns"] == pytest.approx(lost_ns, rel=0.01) and not second["lost_ns"]
    if lost_ns:
        assert (first["host"], first["peer"]) == ("slow", "server")
        assert (first["causes"][0]["kind"], first["steady_ns"]) == ("fabric", first["lost_ns"])
        assert "slow <-> server is slow all the time" in host.whylat("report", *paths).stdout


def test_an_untraced_host_does_not_pass_for_a_quiet_one(host, tmp_path):
    blind = Run([Spike(5 * MS, 400 * US, None)], "a", "b", traced=False).write(tmp_path / "blind")
    document = host.whylat_json("report", blind, Run([], threshold=50 * US).write(tmp_path / "c"))
    assert [(each["host"], each["peer"]) for each in document["hosts"]] == [("a", "b"),
                                                                            ("node1", None)]
    assert "was not traced" in document["notes"][0] and "--threshold" in document["notes"][1]

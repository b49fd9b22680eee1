"""A wait is followed to its root, in every output. test_causes.py scores the chains themselves."""

import csv
import io
import re

from perfetto_reader import read_packets

from accuracy.injections import Chained
from accuracy.stage import Stage
from rig.advice import Measured
from rig.steps import own_causes, roots, threads_of, trace_steps
from rig.watching import Watcher


def record_chain(host, *shape):
    stage = Stage(host, host, records=True)
    _, document = Chained(*shape)(stage, 5, 0)
    return Measured(host, stage.recording.name, document)


def test_a_chain_is_in_every_output(host):
    measured = record_chain(host, "pipe", 2, "preempt")
    top = roots(measured, "preempt")[0]
    assert threads_of(top) == ["client", "server1", "server2"] and top["root"]["name"] == "hog"
    assert [hop["waits_for"] for hop in top["chain"]] == ["read of a pipe"] * 2 + ["a CPU"]
    assert all(hop["pid"] and hop["tid"] for hop in top["chain"])

    replayed = host.whylat_json("report", measured.recording, "--top", 1_000_000)
    assert replayed["results"] == measured.document["results"]
    text = host.whylat("report", measured.recording, "--perfetto", "a.pftrace").stdout
    assert re.search(r"blocked +read of a pipe -> server1 \(tid \d+\) in read of a pipe -> "
                     r"server2 \(tid \d+\) -> preempt hog \(pid \d+\)", text)
    table = host.whylat("report", measured.recording, "--csv", "-").stdout
    rows = csv.DictReader(io.StringIO(table))
    assert ("preempt", "hog") in {(row["root_kind"], row["root_name"]) for row in rows}
    flows = [flow for *_, event in all_events(host) for flow in event["flow_ids"]]
    assert flows and all(flows.count(flow) == 2 for flow in flows)
    assert host.whylat_json("report", measured.recording, "--cause", "preempt")["results"][0][
        "outlier_count"] >= 5


def all_events(host):
    return read_packets(host.directory / "a.pftrace")[1]


def test_a_chain_past_the_limit_says_where_it_ends(host):
    top = own_causes(record_chain(host, "futex", 19, "sleep"))[0]
    assert top["root"]["name"] == "not followed further" and len(top["chain"]) > 16


def test_metrics_go_by_root(host):
    program = host.spawn(host.program("wait_chain"), "unix", 2, "preempt", 1000)
    client = program.wait_for(r"client (\d+)\n")[1]
    watcher = Watcher(host, "--marks", "--threshold", "5ms", "-p", client)
    host.run("kill", "-USR1", client)
    watcher.wait_for_metric("whylat_lost_seconds_total", 0.02, kind="preempt", cause="hog")
    assert any(line["causes"][0].get("root", {}).get("name") == "hog"
               for line in watcher.incidents())


def test_a_file_lock_leads_to_its_holder(host):
    top = own_causes(trace_steps(host, "file-lock"))[0]
    assert top["chain"][0]["waits_for"] == "flock of shared.dat (file lock)"
    assert (threads_of(top)[1:], top["root"]["name"]) == (["holder"], "clock_nanosleep")


def test_a_full_window_leads_to_the_peer_that_does_not_read(host):
    top = own_causes(trace_steps(host, "window", threshold="8ms"))[0]
    assert re.fullmatch(r"write of 127.0.0.1:\d+ \(zero window\)", top["chain"][0]["waits_for"])
    assert (threads_of(top)[1:], top["root"]["name"]) == (["dbserver"], "clock_nanosleep")


def test_a_fault_says_that_it_cleared_a_huge_page(host):
    assert trace_steps(host, "huge-page", threshold="10us").causes("fault", "of a huge page")


def test_following_set_nodelay(host):
    measured = trace_steps(host, "nagle", steps=100, threshold="20ms")
    assert roots(measured, "network")[0]["root"]["name"] == "delayed ACK"
    measured.advice("set_nodelay", "network")
    assert not roots(trace_steps(host, "nagle", "mended", steps=100, threshold="20ms"), "network")


def test_following_lower_slack(host):
    trace_steps(host, "slack", threshold="300us").advice("lower_slack", "timer slack")
    assert not trace_steps(host, "slack", "mended", threshold="300us").causes("blocked", "slack")


def test_slack_that_every_sleep_has_shows_in_the_median(host):
    text = host.whylat("trace", "--", "/usr/bin/python3", "-c",
                       "import time\nfor _ in range(500): time.sleep(0.0005)").stdout
    # Another timer's interrupt can end the sleep anywhere within the 50 us that the slack allows.
    assert 40 <= float(re.findall(r"^the median:.* (\S+) us timer slack", text, re.M)[0]) <= 51


def test_following_raise_holder(host):
    record_chain(host, "mutex", 1, "preempt").advice("raise_holder", "preempt", "holder")
    mended = record_chain(host, "mutex", 1, "preempt-in-vain")
    assert not [cause for cause in roots(mended, "preempt") if cause["root"]["name"] == "hog"]

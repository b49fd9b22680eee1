"""Recordings of every released format open whole, with the results that their live runs gave.

Never remake them. They are from the `pair` guests:
  run.wlr      run node2 --op send -D 4 --threshold 100ms, with a real-time `backupd` on node2's CPU
  count.wlr    count -- dd if=/dev/zero of=/dev/null bs=1 count=1000
  profile.wlr  profile -g -- dd if=/dev/zero of=/dev/null bs=1 count=30000
"""

import json

import pytest
from perfetto_reader import read_slices
from recording_format import read_events
from rig.paths import ROOT
from rig.verdicts import check_invariants
from tracing import SPIKES, check_sleeps_are_blamed, counts_of

FORMAT_1 = ROOT / "tests" / "recordings" / "format-1"


def replay(host, name, *flags):
    run = host.whylat("report", FORMAT_1 / name, "--json", "document", *flags)
    assert run.stderr == ""
    document = json.loads(host.read("document"))
    assert document["lost"]["events"] == 0
    return document


@pytest.mark.parametrize("name", ["run.wlr", "count.wlr", "profile.wlr"])
def test_both_readers_find_the_same_events_in_a_whole_file(host, name):
    info = host.whylat("report", "--info", FORMAT_1 / name).stdout
    assert "format 1, whole" in info
    assert f" {len(read_events(FORMAT_1 / name)):,} events" in info


def test_run(host):
    document = replay(host, "run.wlr", "--html", "page")
    check_invariants(document)
    (result,) = document["results"]
    assert result["latency"] == {"count": 104, "min": 6185997, "p50": 23134208, "mean": 38716137,
                                 "stddev": 73266662, "p99": 420478976, "p99_9": 466759197,
                                 "max": 466759197}
    assert (result["outlier_count"], result["excess_ns"]) == (5, 1579025194)
    assert result["outliers"][0]["iteration"] == 16
    for cause in (outlier["causes"][0] for outlier in result["outliers"]):
        assert (cause["kind"], cause["name"], cause["side"]) == ("preempt", "backupd", "remote")


def test_the_worst_outlier_ends_soon_after_its_culprit_on_the_peer(host):
    replay(host, "run.wlr", "--perfetto", "trace", "--outlier", 16)
    slices = read_slices(host.directory / "trace")
    (worst,) = (each for each in slices if each.name == "#16 preempt")
    (culprit,) = (each for each in slices if each.name == "backupd")
    assert culprit.host == "node2 (remote)" and 0 < worst.end - culprit.end < 30e6
    assert culprit.end - culprit.start == pytest.approx(453.4e6, abs=1e5)


def test_count(host):
    document = replay(host, "count.wlr")
    total = document["total"]
    assert document["exact"] and [process["comm"] for process in document["processes"]] == ["dd"]
    assert total["interrupts_by_source"] == {"local_timer": 8, "virtio1-requests": 7,
                                             "virtio5-virtqueues": 2}
    assert [total[key] for key in ("softirqs", "syscalls", "page_faults", "context_switches")] == [
        14, 2062, 61, 16]
    assert total["syscalls_by_name"]["read"] == 1001


def test_profile(host):
    document = replay(host, "profile.wlr", "--folded", "stacks")
    assert (document["event"]["name"], document["samples"]) == ("cpu-clock", 397)
    assert sum(row["count"] for row in document["rows"]) == 397
    assert [document["rows"][0][key] for key in ("ip", "symbol", "offset", "object", "count")] == [
        "0x7f23e38732ad", "read", 13, "libc.so.6", 46]
    assert "__libc_start_call_main;[dd];[dd];read 50\n" in host.read("stacks")


def test_a_program_built_with_the_first_marks_header_is_traced(host):
    host.run("tar", "xzf", FORMAT_1.parent / "marks-layout-1.tar.gz")
    host.run("cc", "-D_GNU_SOURCE", "-O2", "-pthread", "-I.", "-o", "old",
             ROOT / "tests" / "programs" / "marked_loop.c")
    assert b"_v2" not in (host.directory / "old").read_bytes()
    document = host.whylat_json("trace", "--top", 1500, "--", "./old", "block", 1500, *SPIKES)
    assert counts_of(document) == {"request": 1500}
    check_sleeps_are_blamed(document["results"][0])

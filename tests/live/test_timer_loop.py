"""`run --transport timer`. test_causes.py injects a cause into it."""

import os

from running import HOG, MS, only_result, start_run, take_cpu

from rig.verdicts import blamed_ns, check_invariants


def test_it_wakes_once_in_each_interval_and_has_no_slack(host):
    document = host.whylat_json("run", "--transport", "timer", "--interval", "2ms", "-n", 200)
    check_invariants(document)
    result = only_result(document)
    assert result["latency"]["count"] == 200 and result["end_ns"] - result["start_ns"] >= 380 * MS
    assert "timer slack" not in str(result)
    assert ("timer", "hrtimer_wakeup") in {(part["kind"], part["name"])
                                           for part in result["typical"]}
    assert len({outlier["start_ns"] % (2 * MS) for outlier in result["outliers"]}) <= 1


def test_a_duration_ends_a_long_interval(host):
    running = host.whylat("run", "--transport", "timer", "--interval", "300ms", "-D", 1,
                          "--json", "-")
    assert only_result(running.json())["latency"]["count"] == 3


def test_each_cpu_has_a_result_of_its_own(host):
    running = start_run(host, "--transport", "timer", "--cpu", "0-1", "--threshold", "2ms")
    take_cpu(host, 1, 20 * MS, 3)
    results = running.interrupt()["results"]
    assert [result["name"] for result in results] == ["cpu 0", "cpu 1"]
    assert blamed_ns(results[1], name=HOG) > 15 * MS > blamed_ns(results[0], name=HOG)


def test_every_cpu_makes_all_of_its_wake_ups(host):
    run = host.whylat("run", "--transport", "timer", "--cpu", "All", "-n", 700, "--json", "-")
    check_invariants(run.json())
    counts = [result["latency"]["count"] for result in run.json()["results"]]
    assert counts == [700] * len(os.sched_getaffinity(0)) and "wake-up  min" in run.stderr
    assert "only with --transport timer" in host.whylat("run", "--cpu", "0,1", status=2).stderr

"""`run --transport timer`. test_causes.py injects a cause into it."""

from running import MS, only_result

from rig.verdicts import check_invariants


def test_it_wakes_once_in_each_interval_and_has_no_slack(host):
    document = host.whylat_json("run", "--transport", "timer", "--interval", "2ms", "-n", 200)
    check_invariants(document)
    result = only_result(document)
    assert result["latency"]["count"] == 200 and result["end_ns"] - result["start_ns"] >= 380 * MS
    assert result["typical"] and "timer slack" not in str(result)
    assert len({outlier["start_ns"] % (2 * MS) for outlier in result["outliers"]}) <= 1


def test_a_duration_ends_a_long_interval(host):
    running = host.whylat("run", "--transport", "timer", "--interval", "300ms", "-D", 1,
                          "--json", "-")
    assert only_result(running.json())["latency"]["count"] == 3

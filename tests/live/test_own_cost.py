"""With no CPU to spare, whylat stops the clock while it works, and is not in its own results."""

import os

from rig.verdicts import causes
from running import MS, TOKEN, only_result, start_run, start_server


def check_nothing_is_ours(document):
    result = only_result(document)
    assert not causes(result, self=True), causes(result, self=True)
    assert bool(result["pauses"]) == (os.cpu_count() == 2)
    for pause in result["pauses"]:
        assert not any(pause["start_ns"] < outlier["start_ns"] < pause["end_ns"]
                       for outlier in result["outliers"])
    assert result["paused_ns"] == sum(each["end_ns"] - each["start_ns"]
                                      for each in result["pauses"])
    return result


def test_a_recorded_run_holds_nothing_of_whylats_own(host):
    run = host.whylat("run", "--transport", "shm", "-D", 3, "--record", "r.wlr", "--json", "-")
    result = check_nothing_is_ours(run.json())
    assert not result["pauses"] or "of the time was measured" in run.stderr
    assert only_result(host.whylat_json("report", "r.wlr")) == result


def test_nor_does_one_against_a_server_or_ended_by_a_signal(host):
    server = start_server(host, env={"WHYLAT_TOKEN": TOKEN})
    running = start_run(host, *server.loopback, "--token", TOKEN)
    host.run("sleep", "1.5")
    document = running.interrupt()
    check_nothing_is_ours(document)
    assert not causes(only_result(document), name="whylat")


def test_batches_keep_the_count_and_the_pace(host):
    result = only_result(host.whylat_json("run", "--transport", "shm", "-n", 40,
                                          "--interval", "30ms"))
    assert result["latency"]["count"] == 40
    assert result["end_ns"] - result["start_ns"] >= 39 * 30 * MS

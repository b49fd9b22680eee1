"""`trace` and `watch` find the loops of unmodified programs, and time their turns."""

import json
import re
import signal

import pytest
from tracing import results_by_name

from accuracy import servers
from accuracy.stage import MS, US
from rig import cyclictest
from rig.machine import wait_until
from rig.verdicts import blamed_ns
from rig.watching import Watcher, wait_until_stopped

REQUESTS, SLOW_REQUESTS = 300, 10


def trace_shape(host, shape, *flags):
    document = host.whylat_json("trace", "--user", "root", *flags, "--",
                                host.program("loop_shapes"), shape)
    return document, results_by_name(document)


def slept_inside(result):
    return [outlier for outlier in result["outliers"]
            if blamed_ns(outlier, kind="blocked", name="clock_nanosleep") > 9 * MS]


@pytest.mark.parametrize("shape, name, others", [
    ("condition", "worker (futex)", 0), ("ring", "worker (io_uring_enter)", 0),
    # The end of a connection is a turn too, and in a pool so is its start.
    ("pool", "worker (read)", 20), ("fork", "worker (read)", 10)])
def test_the_wait_for_work_is_told_from_waits_inside_a_request(host, shape, name, others):
    document, results = trace_shape(host, shape)
    assert document["transport"] == "event loop"
    workers = results[name]
    # A thread that finds work at once makes no syscall, and the last turn has no end.
    assert REQUESTS - 10 <= workers["latency"]["count"] <= REQUESTS + others
    assert len(slept_inside(workers)) >= SLOW_REQUESTS - 1
    assert workers["latency"]["p50"] < 1 * MS, "the idle time is part of the turns"
    for outlier in workers["outliers"]:
        assert blamed_ns(outlier, kind="blocked", name="futex") < 1 * MS, outlier


def test_the_user_can_choose_the_wait(host):
    _, results = trace_shape(host, "condition", "--waits-in", " Read ")
    assert "worker (read)" in results and "worker (futex)" not in results
    refused = host.whylat("trace", "--waits-in", "getpid", "--", "true", status=2)
    assert "io_uring_enter" in refused.stderr and "futex" in refused.stderr


def test_a_turn_that_hangs_is_an_outlier(host):
    _, results = trace_shape(host, "hang")
    worst = results["worker (futex)"]["outliers"][0]
    assert worst["state"] != "ended" and blamed_ns(worst, kind="blocked", name="futex") > 400 * MS


def test_a_wait_for_work_that_shows_late_gets_all_of_its_turns(host):
    _, results = trace_shape(host, "slow-start")
    # A job that is queued before the worker is back makes no wait.
    assert 85 <= results["worker (futex)"]["latency"]["count"] <= 100


def test_a_hang_that_began_earlier_fails_a_budget(host):
    program = host.spawn(host.program("loop_shapes"), "deadlock")
    wait_until(lambda: "futex" in host.sh(f"cat /proc/{program.pid}/task/*/wchan").stdout)
    text = host.whylat("trace", "-p", program.pid, "-D", 0.3, "--fail-above", "max=10s",
                       status=3).stdout
    assert re.search(rf"worker \(tid \d+\) waits for a mutex that \w+ \(tid {program.pid}\)", text)


def test_a_server_that_is_stopped_already_does_not_read_as_healthy(host):
    server = host.spawn("sleep", 1000)
    server.signal(signal.SIGSTOP)
    wait_until_stopped(host, server.pid)
    hung = f"sleep (tid {server.pid}) is stopped; SIGCONT"
    assert hung in host.whylat("trace", "-p", server.pid, "-D", 0.3, status=1).stderr
    watcher = Watcher(host, "--event-loop", "-p", server.pid)
    watcher.process.wait_for("is stopped already")
    assert watcher.stop()["lost"]["events"] == 1 and hung in watcher.process.stderr


def test_marks_replace_the_guess_however_late_they_come(host):
    document, results = trace_shape(host, "marks-later", "--record", "both.wlr", "--html", "a.html",
                                    "--perfetto", "a.pftrace", "--fail-above", "max=9ms")
    assert document["transport"] == "marks" and list(results) == ["late"]
    assert list(results_by_name(host.whylat_json("report", "both.wlr"))) == ["late"]
    host.whylat("diff", "both.wlr", "both.wlr")


def test_a_program_without_a_loop_is_told_what_was_looked_for(host):
    message = host.whylat("trace", "--", "sleep", 0.1, status=1).stderr
    assert all(word in message for word in ("no event loop", "epoll", "no marks", "--function"))


def test_the_outliers_are_the_spikes_of_cyclictest(host):
    hog = host.spawn(host.program("inject"), "hog", "cpu=1", "victim_cpu=1", "count=0", "name=hog",
                     f"period={47 * MS}", f"length={3 * MS}", "priority=90")
    hog.wait_for("ready")
    run = host.whylat("trace", "--user", "root", "--threshold", "1ms", "--json", "out.json", "--",
                      *cyclictest.command(cpu=1, priority=80, period_us=500, loops=1500))
    document = json.loads(host.read("out.json"))
    result = results_by_name(document)["cyclictest (real-time, clock_nanosleep)"]
    spikes = cyclictest.ns_by_turn(run.stdout)
    outliers = {outlier["iteration"]: outlier for outlier in result["outliers"]}
    large = {turn for turn, ns in spikes.items()
             if ns > 1 * MS and 0 < turn < result["latency"]["count"]}
    # A delay before the sleep is cyclictest's next spike. Before the first there is no turn yet.
    assert len(large) >= 10 and not {turn for turn in large if not {turn, turn - 1} & set(outliers)}
    # A turn goes on until the next sleep, a little longer than what cyclictest times.
    differences = sorted(outliers[turn]["duration_ns"] - spikes[turn] for turn in outliers
                         if turn in spikes)
    assert 0 <= differences[0] and differences[len(differences) // 2] < 20 * US
    assert result["causes"][0]["name"] == "hog"


def test_watch_times_event_loops(host):
    with servers.redis("DEBUG SLEEP 0.2")(host) as served:
        watcher = Watcher(host, "--event-loop", "--threshold", "50ms", "-p", served.pid)
        for _ in range(3):
            for _ in range(50):
                served.calm()
            served.slow()
        incident = watcher.wait_for_incident(kind="blocked", name="clock_nanosleep")
    assert incident["series"] == "redis-server (epoll_wait)"


def test_a_server_goes_on_when_whylat_is_killed(host):
    with servers.redis("KEYS none*", 100_000)(host) as served:
        tracer = host.spawn_whylat("trace", "-p", served.pid)
        while "timing" not in tracer.stderr:
            served.slow()
        tracer.stop(9, status=-9)
        served.slow()
        assert "TracerPid:\t0" in host.read(f"/proc/{served.pid}/status")

"""`whylat run` with both ends on this host."""

import os
import re
import signal
import time

import pytest
from rig.machine import wait_until
from rig.verdicts import blamed_ns, causes
from running import (HOG, MS, check_hog_is_blamed, notes_of, only_result, start_run, stat_of,
                     take_cpu)

SPIN = ("--transport", "spin", "--cpu", 1)
SHM = ("--transport", "shm", "--cpu", 1, "--peer-cpu", 0)
LOOPS = {"spin": SPIN, "shm": SHM}
LONG_ONES = ("--threshold", "1ms", "--top", 10000)


@pytest.mark.parametrize("transport", LOOPS)
def test_exactly_the_iterations_asked_for_are_counted(host, transport):
    document = host.whylat_json("run", *LOOPS[transport], "-n", 12345)
    assert (document["command"], document["transport"]) == ("run", transport)
    assert document["traced"] == {"local": True, "remote": transport == "shm"}
    assert only_result(document)["latency"]["count"] == 12345


def test_a_single_iteration_is_every_statistic(host):
    latency = only_result(host.whylat_json("run", *SHM, "-n", 1))["latency"]
    assert latency.pop("count") == 1 and latency.pop("stddev") == 0
    assert len(set(latency.values())) == 1


def test_no_time_falls_between_iterations(host):
    """With every iteration an outlier, each must start where the one before ended."""
    document = host.whylat_json("run", *SHM, "-n", 500, "--threshold", "1ns", "--top", 500)
    result = only_result(document)
    by_index = {outlier["iteration"]: outlier for outlier in result["outliers"]}
    neighbours = [(by_index[n], by_index[n + 1]) for n in by_index if n + 1 in by_index]
    assert neighbours
    assert all(a["start_ns"] + a["duration_ns"] == b["start_ns"] for a, b in neighbours)
    assert result["outliers"][0]["duration_ns"] == result["latency"]["max"]


@pytest.mark.parametrize("transport", LOOPS)
def test_the_iterations_add_up_to_the_duration(host, transport):
    result = only_result(host.whylat_json("run", *LOOPS[transport], "-D", "300ms"))
    latency, timed_ns = result["latency"], result["covered_ns"] - result["paused_ns"]
    assert latency["count"] * (latency["mean"] + 1) >= timed_ns
    assert latency["count"] * (latency["mean"] - 1) <= 300 * MS + latency["max"]
    assert result["pauses"] or latency["count"] * (latency["mean"] + 1) >= 300 * MS


def test_the_threshold_follows_a_median_that_falls_after_the_warm_up(host):
    """While the ends share a CPU, each round trip waits for the scheduler."""
    run = start_run(host, "--transport", "shm", "--cpu", 1, "--peer-cpu", 1, "-D", 3, "--no-trace")
    os.sched_setaffinity(run.peer_pid, {0})
    document = run.report()
    assert "the median moved" in notes_of(document)
    assert only_result(document)["threshold_ns"] < 100_000


def test_an_interval_paces_the_posts_and_is_not_latency(host):
    began = time.monotonic()
    result = only_result(host.whylat_json("run", *SHM, "-n", 11, "--interval", "50ms"))
    assert time.monotonic() - began > 0.5
    assert result["latency"]["count"] == 11 and result["latency"]["min"] < 25 * MS


def test_without_a_device_it_measures_shm_and_says_so(host):
    text = host.whylat("run", "-n", 1000).stdout
    assert text.startswith("shm ") and "not RDMA" in text
    assert len(text.splitlines()) <= 40


@pytest.mark.parametrize("transport, cpu, side",
                         [("spin", 1, "local"), ("shm", 1, "local"), ("shm", 0, "remote")])
def test_a_task_that_takes_the_cpu_is_named_with_its_time(host, transport, cpu, side):
    running = start_run(host, *LOOPS[transport], *LONG_ONES)
    running.wait_for_iterations()
    windows = take_cpu(host, cpu, 20 * MS)
    check_hog_is_blamed(only_result(running.interrupt()), windows, side)


def test_ticks_are_named_and_load_on_the_other_cpu_is_not(host):
    running = start_run(host, *SPIN)
    take_cpu(host, 0, 10 * MS)
    result = only_result(running.interrupt())
    assert causes(result, kind="timer", name="scheduler tick")
    # It may pass through the loop's CPU before it has moved to its own, under its first name.
    assert not causes(result, kind="preempt", name=HOG)


def test_a_stopped_loop_is_a_verdict_and_no_failure(host):
    running = start_run(host, *SHM, *LONG_ONES, "--timeout", "2s")
    running.wait_for_iterations()
    running.process.signal(signal.SIGSTOP, group=True)
    time.sleep(2.2)
    running.process.signal(signal.SIGCONT, group=True)
    running.wait_for_iterations()
    worst = only_result(running.interrupt())["outliers"][0]
    assert blamed_ns(worst, kind="stopped") > 1500 * MS


def test_a_ring_that_is_too_small_accounts_for_every_span(host):
    running = start_run(host, *SPIN, "--ring-size", "4K", "--threshold", "100us", "--top", 10000)
    running.wait_for_iterations()
    running.process.signal(signal.SIGSTOP)
    windows = take_cpu(host, 1, MS // 4, count=200)
    running.process.signal(signal.SIGCONT)
    document = running.interrupt()
    lost = document["lost"]
    assert lost["events"] > 0 and lost["delivered"] + lost["events"] == lost["generated"]
    # 4 KiB cannot hold the spans of the first 150.
    hit = [outlier for outlier in only_result(document)["outliers"]
           if windows[150][0] < outlier["start_ns"] < windows[-2][0]]
    assert hit and all(outlier["incomplete"] for outlier in hit)


def test_records_that_overflow_the_loops_own_ring_are_counted(host):
    document = host.whylat_json("run", *SPIN, "-n", "2e6", "--threshold", "1ns")
    result = only_result(document)
    assert result["latency"]["count"] == 2_000_000
    assert document["lost"]["events"] > 0 and result["outlier_count"] > 0


def test_the_timed_loops_make_no_syscall_and_take_no_fault(host):
    running = start_run(host, *SHM)
    running.wait_for_iterations()
    pids = (running.loop_pid, running.peer_pid)
    faults = [stat_of(host, pid)[7:10] for pid in pids]
    strace = host.spawn("strace", "-ttt", "-o", "calls", "-p", pids[0], "-p", pids[1])
    wait_until(lambda: strace.stderr.count("attached") == 2)
    for _ in range(4):
        running.wait_for_iterations()
    strace.stop()
    running.wait_for_iterations()
    assert [stat_of(host, pid)[7:10] for pid in pids] == faults
    pauses = only_result(running.interrupt())["pauses"]
    lead = time.time() - time.monotonic()
    for stamp in re.findall(r"^\d+ +([\d.]+) ", host.read("calls"), re.M):
        ns = (float(stamp) - lead) * 1e9
        assert any(each["start_ns"] - 5000 < ns < each["end_ns"] + 5000 for each in pauses), stamp


def test_the_collector_keeps_off_the_loops_cpu(host):
    running = start_run(host, *SPIN, "--record", "spin.wlr")
    running.wait_for_iterations()
    assert os.sched_getaffinity(running.loop_pid) == {1}
    threads = os.listdir(f"/proc/{running.process.pid}/task")
    wait_until(lambda: all(1 not in os.sched_getaffinity(int(thread)) for thread in threads))


def test_two_ends_get_a_cpu_each_and_a_shared_one_is_pointed_out(host):
    facts = host.whylat_json("run", "--transport", "shm", "--peer-cpu", 1, "-n", 10)["facts"]
    assert facts["remote"]["cpu"] == "1" and facts["local"]["cpu"] != "1"
    assert facts["local"]["host.online"] == facts["remote"]["host.online"]
    shared = host.whylat_json("run", *SHM, "--peer-cpu", 1, "-n", 3)
    assert "both ends share cpu 1" in notes_of(shared)


def test_no_trace_loads_nothing_and_blames_nothing(host):
    running = start_run(host, *SHM, "--no-trace")
    running.wait_for_iterations()
    folder = f"/proc/{running.process.pid}/fd"
    assert "bpf" not in host.sh(f"ls -l {folder} || true").stdout
    document = running.interrupt()
    result = only_result(document)
    assert document["traced"] == {"local": False, "remote": False}
    assert result["causes"] == [] and result["unexplained_ns"] == result["excess_ns"] > 0


def test_sources_leave_out_the_rest(host):
    document = host.whylat_json("run", *SPIN, "-D", "100ms", "--sources", "fault")
    assert document["facts"]["local"]["sources"] == "sched,fault"
    assert not causes(only_result(document), kind="timer")


def test_a_loop_that_only_polls_hooks_no_syscalls(host):
    document = host.whylat_json("run", *SPIN, "-D", "100ms")
    assert document["facts"]["local"]["sources"] == "irq,sched,fault"


def test_sampling_states_its_cost_and_finds_the_loop(host):
    document = host.whylat_json("run", *SPIN, "-D", "300ms", "--sample")
    assert re.search(r"sampling moved the warm-up's median by [+-]", notes_of(document))
    assert int(document["facts"]["local"]["sample.median_without_ns"]) > 0
    result = only_result(document)
    assert result["samples"]["rows"]
    for outlier in result["outliers"]:
        for sample in outlier["samples"]:
            assert 0 <= sample["time_ns"] - outlier["start_ns"] <= outlier["duration_ns"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_group_gives_the_report_so_far(host, number):
    running = start_run(host, *SHM)
    running.wait_for_iterations()
    running.process.signal(number, group=True)
    document = running.report()
    assert only_result(document)["latency"]["count"] > 0
    assert "stopped by a signal" in notes_of(document)
    assert not os.path.exists(f"/proc/{running.loop_pid}")


def test_the_loops_die_with_whylat(host):
    running = start_run(host, *SHM)
    running.process.stop(signal.SIGKILL)
    for pid in (running.loop_pid, running.peer_pid):
        wait_until(lambda: host.sh(f"grep -qs '^State:.R' /proc/{pid}/status",
                                   status=None).returncode)


def test_progress_shows_on_a_terminal_only(host):
    command = f"{host.binary} run --transport spin --no-trace -D 100"
    on_terminal = host.spawn("script", "-qfc", command, "/dev/null", env={"TERM": "xterm"})
    piped = start_run(host, *SPIN, "--no-trace")
    wait_until(lambda: len(re.findall(r"\d%  [\d,]+ iterations  p50 ", on_terminal.stdout)) >= 2)
    assert "\r" not in piped.process.stop().stderr


def test_a_budget_sets_the_exit_status(host):
    host.whylat("run", *SPIN, "-n", 1000, "--no-trace", "--fail-above", "max=1ns", status=3)
    host.whylat("run", *SPIN, "-n", 1000, "--no-trace", "--fail-above", "min=1s")

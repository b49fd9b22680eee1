"""`whylat trace --function` on programs without marks."""

import os
import re
import shutil
import signal

import pytest
from rig.machine import wait_until
from rig.verdicts import blamed_ns, causes
from tracing import (check_sleeps_are_blamed, counts_of, results_by_name, trace_running,
                     trace_spikes, wait_for_spikes)

# Takes its CPU for 2 ms in every 7, for 20 s at most.
BACKUPD = """
import time
open("/proc/self/comm", "w").write("backupd")
for turn in range(3000):
    time.sleep(0.005)
    end = time.monotonic() + 0.002
    while time.monotonic() < end:
        pass
    print(turn, flush=True)
"""


def test_calls_are_explained_and_the_cost_is_stated(host):
    document, result, _ = trace_spikes(host, "block", "-f", "handle_request")
    assert (document["transport"], result["name"]) == ("uprobes", "handle_request")
    check_sleeps_are_blamed(result)
    assert re.search(r"the probes add [\d.]+ .s to [\d.]+ .s to a call", str(document["notes"]))


def test_recursion_longjmp_and_libraries_count_exactly(host):
    run = host.whylat("trace", "--json", "-", "-f", "descend", "-f", "libc:getppid",
                      "-f", "libc.so.6:fsync", "--", host.program("recursive_calls"))
    assert counts_of(run.json()) == {"descend": 2070, "libc:getppid": 10}
    assert results_by_name(run.json())["descend"]["abandoned_count"] == 5
    assert "fsync was not called" in run.stderr


@pytest.mark.parametrize("flags", [(), ("--no-throw",)])
def test_cxx_counts_every_thread(host, flags):
    document = host.whylat_json("trace", *flags, "-f", "book::add", "--",
                                host.program("marked_scope"))
    assert counts_of(document) == {"book::add": 200}


def test_a_running_program_whose_file_is_gone_survives_a_killed_tracer(host):
    copy = shutil.copy(host.program("marked_loop"), host.directory / "upgraded")
    looping = host.spawn(copy, "block", 0)
    looping.wait_for("^tid")
    os.unlink(copy)
    killed = host.spawn_whylat("trace", "-p", looping.pid, "-f", "upgraded:handle_request")
    killed.wait_for("timing ")
    killed.stop(signal.SIGKILL)
    wait_for_spikes(looping, 1)

    document = trace_running(host, looping, "-f", "handle_request", "-f", "libc:clock_nanosleep")
    for result in results_by_name(document).values():
        assert result["latency"]["max"] >= 20e6
    assert len(document["results"]) == 2
    wait_for_spikes(looping, 1)


@pytest.mark.parametrize("function, message", [
    ("absent", "has no function 'absent'"),
    ("libabsent:f", "no library or program 'libabsent'"),
    ("/usr/bin/ldd:main", "not an ELF file"),
    ("libc:gettimeofday", "such as the vDSO"),
])
def test_what_cannot_be_probed_is_refused_before_the_command_runs(host, function, message):
    assert message in host.whylat("trace", "-f", function, "--", "touch", "ran", status=1).stderr
    assert not (host.directory / "ran").exists()


def test_causes_in_debians_redis_are_found_by_name(host):
    cpu = max(os.sched_getaffinity(0))
    redis = host.spawn("taskset", "-c", cpu, "redis-server", "--port", 0, "--unixsocket", "socket",
                       "--save", "")
    wait_until((host.directory / "socket").exists, "redis to listen")
    tracer = host.spawn_whylat("trace", "--json", "-", "-p", redis.pid, "-f", "processCommand")
    tracer.wait_for("timing ")
    benchmark = host.spawn("redis-benchmark", "-s", "socket", "-t", "set", "-P", 64, "-l", "-q")
    backupd = host.spawn("taskset", "-c", cpu, "chrt", "-f", 1, "/usr/bin/python3", "-Sc", BACKUPD)
    backupd.wait_for("^150$")
    backupd.stop(signal.SIGKILL)
    host.run("redis-cli", "-s", "socket", "bgsave")
    benchmark.stop(signal.SIGKILL)

    document = tracer.stop(status=0).json()
    result = results_by_name(document)["processCommand"]
    # A pipelined SET takes less time than one probe.
    assert int(re.findall(r"the probes took about (\d+)%", str(document["notes"]))[0]) >= 20
    assert blamed_ns(result, kind="preempt", name="backupd") >= 4e6
    assert blamed_ns(result, kind="syscall", name="clone") > 0
    assert {cause["name"] for cause in causes(result, kind="syscall", self=False)}.isdisjoint(
        {"uretprobe", "syscall_335"})
    assert host.run("redis-cli", "-s", "socket", "ping").stdout == "PONG\n"

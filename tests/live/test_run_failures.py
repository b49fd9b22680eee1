"""Each way for a run to fail names its cause and the fix, soon, and keeps the results so far."""

import ctypes
import json
import os
import re
import signal

import pytest
from rig.host import free_port
from running import notes_of, only_result, start_run
from tracing import AS_NOBODY, share_with_everyone

SHM = ("--transport", "shm", "--timeout", "1s")


@pytest.mark.parametrize("flags, words", [
    ("--transport sctp", "verbs, shm, spin, tcp"),
    ("--op scatter", "write, send, read, atomic"),
    ("-n 0", "-n takes a whole number"),
    ("-n -5", "-n takes a whole number"),
    ("-D never", "-D takes a time"),
    ("-D 99999999h", "-D takes"),
    ("-s 0", "-s takes a size"),
    ("-s 2G", "-s takes a size"),
    ("-a -s 8", "either -a or -s"),
    ("--op atomic -s 16", "always 8 bytes"),
    ("--cpu -1", "--cpu takes a whole number"),
    ("--threshold 5", "with its unit"),
    ("--timeout 1ms", "at least 100ms"),
    ("--ring-size 12", "--ring-size takes a size"),
    ("--sources irq,disk", "irq, sched, fault, syscall"),
    ("--transport shm --op send", "use --transport verbs"),
    ("--transport shm -s 4096", "use --transport verbs"),
    ("--transport spin 127.0.0.1", "leave out HOST"),
    ("--transport spin --peer-cpu 0", "--peer-cpu"),
    ("127.0.0.1 127.0.0.1", "one too many"),
    ("127.0.0.1 -p 0", "-p takes"),
    ("127.0.0.1 -p 65536", "-p takes"),
    (f"--token {'x' * 128}", "1 to 127 characters"),
    ("--no-such-flag", "unrecognized option"),
])
def test_a_bad_flag_is_a_usage_error(host, flags, words):
    run = host.whylat("run", *flags.split(), status=2)
    assert words in run.stderr and run.stdout == ""


def test_a_loop_that_the_kernel_does_not_let_go_holds_up_no_report(host):
    running = start_run(host, *SHM, "--no-trace")
    running.wait_for_iterations()
    ptrace_seize = 0x4206  # Its parent cannot reap it before its tracer has.
    assert ctypes.CDLL(None).ptrace(ptrace_seize, running.loop_pid, None, None) == 0
    try:
        assert only_result(running.interrupt())["latency"]["count"] > 0
    finally:
        os.waitpid(running.loop_pid, 0)
    assert "has yet to let the loop's process" in running.process.stderr


@pytest.mark.parametrize("flag", ["--cpu", "--peer-cpu"])
def test_a_cpu_that_is_not_there_is_named_with_those_that_are(host, flag):
    run = host.whylat("run", *SHM, flag, 8000, "--json", "report.json", status=1)
    assert f"{flag}: CPU 8000 is not online; choose from 0" in run.stderr
    assert "CPU 8000 is not online" in json.loads(host.read("report.json"))["error"]


@pytest.mark.parametrize("flags", ["--transport verbs", "--op read", "-s 4096"])
def test_verbs_without_a_device_never_becomes_shm(host, flags):
    run = host.whylat("run", *flags.split(), status=1)
    assert "no RDMA device" in run.stderr and "rdma link add" in run.stderr
    assert run.stdout == ""


def test_without_privilege_it_measures_and_says_what_tracing_needs(host):
    share_with_everyone(host, host.binary)
    run = host.run(*AS_NOBODY, "./whylat", "run", *SHM, "-n", 5000, "--json", "-")
    assert only_result(run.json())["latency"]["count"] == 5000
    assert not run.json()["traced"]["local"]
    assert "CAP_BPF" in run.stderr


def test_without_btf_it_measures_and_names_the_kernel_option(host):
    run = host.run("unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /sys/kernel/btf; "$@"',
                   "sh", host.binary, "run", *SHM, "-n", 5000, "--json", "-")
    assert only_result(run.json())["latency"]["count"] == 5000
    assert "CONFIG_DEBUG_INFO_BTF" in run.stderr


@pytest.mark.parametrize("end, number, words", [
    ("peer_pid", signal.SIGKILL, "died: Killed"),
    ("loop_pid", signal.SIGKILL, "died: Killed"),
    # Between two batches it is the command that waits for an end, and not the other end.
    ("peer_pid", signal.SIGSTOP, r"no reply for 1\.00 s|\(pid {pid}\) has not answered"),
    ("loop_pid", signal.SIGSTOP, r"no request for|\(pid {pid}\) has not answered"),
])
def test_an_end_that_dies_or_freezes_leaves_the_results_so_far(host, end, number, words):
    running = start_run(host, *SHM)
    running.wait_for_iterations()
    os.kill(getattr(running, end), number)
    running.process.wait(timeout=20, status=1)
    document = running.report(status=1)
    pattern = words.format(pid=getattr(running, end))
    assert re.search(pattern, running.process.stderr) and re.search(pattern, notes_of(document))
    assert only_result(document)["latency"]["count"] > 0
    assert not os.path.exists(f"/proc/{getattr(running, end)}")


def test_ctrl_c_does_not_wait_for_a_frozen_peer(host):
    running = start_run(host, "--transport", "shm", "--timeout", 100)
    running.wait_for_iterations()
    os.kill(running.peer_pid, signal.SIGSTOP)
    running.process.stop(timeout=20)
    assert only_result(running.report(status=None))["latency"]["count"] > 0


def test_a_run_that_fails_at_once_still_writes_its_json(host):
    document = host.whylat_json("run", "127.0.0.1", "-p", free_port(), "--transport", "tcp",
                                status=1)
    assert "refused" in document["error"] and document["results"] == []

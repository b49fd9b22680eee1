"""`whylat count` on this host, against programs whose counts are known, strace and perf."""

import csv
import fcntl
import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios

import pytest

from rig.machine import wait_until
from rig.preemptible import AS_IF_PREEMPTIBLE

TOTALS = ("interrupts", "softirqs", "syscalls", "page_faults", "context_switches", "traps")


def count(host, *arguments):
    return host.whylat_json("count", *arguments)


def subject(host, *arguments):
    return ("--", host.program("count_subject"), *arguments)


def calls(counts):
    return counts["syscalls_by_name"].get("getppid", 0)


def test_strace_and_perf_agree(host):
    program = (host.program("count_exact"), 5000, 300, 0)
    # A fixed stack makes the start-up faults the same in each run.
    fixed = ("setarch", "-R")
    total = host.run(*fixed, host.binary, "count", "--json", "-", "--", *program).json()["total"]

    traced = host.run("strace", *program).stderr
    assert len(re.findall(r"^getppid\(", traced, re.MULTILINE)) == calls(total) == 5000
    assert len(re.findall(r"^(?!execve)\w+\(", traced, re.MULTILINE)) == total["syscalls"]

    events = "raw_syscalls:sys_enter,exceptions:page_fault_user"
    # perf mounts tracefs if it is absent: let that happen in a namespace of its own.
    perf = host.run("unshare", "--mount", *fixed, "perf", "stat", "-x,", "-e", events, *program)
    counted = {row[2]: int(row[0]) for row in csv.reader(perf.stderr.splitlines())}
    assert total["syscalls"] == counted["raw_syscalls:sys_enter"]
    # perf adds to the environment, which can move the stack across a page's edge.
    assert abs(total["user"]["page_faults"] - counted["exceptions:page_fault_user"]) <= 1


def test_a_read_that_may_not_fault_counts_as_no_fault(host):
    """A futex tries its word in that way, and then faults the page in."""
    script = ("import ctypes, mmap, os\n"
              "pages = mmap.mmap(-1, 2000 * mmap.PAGESIZE, mmap.MAP_PRIVATE)\n"
              "pages.madvise(mmap.MADV_NOHUGEPAGE)\n"
              "start = ctypes.addressof(ctypes.c_char.from_buffer(pages))\n"
              "futex, private_wait = 202 if os.uname().machine == 'x86_64' else 98, 128\n"
              "for word in range(start, start + len(pages), mmap.PAGESIZE):\n"
              "    ctypes.CDLL(None).syscall(futex, ctypes.c_void_p(word), private_wait, 1, None)")
    total = count(host, "--", sys.executable, "-c", script)["total"]
    assert 2000 <= total["kernel"]["page_faults"] < 2500


def spin_beside_a_sleeper(host):
    result = host.whylat("count", "--json", "count.json", *subject(host, "spin", 1000))
    seconds, hz = map(float, result.stdout.split())
    document = json.loads((host.directory / "count.json").read_text())
    by_name = {process["comm"]: process for process in document["processes"]}
    spinner, sleeper = by_name["spinner"], by_name["sleeper"]
    ticks = spinner["interrupts_by_source"]["local_timer"]

    assert spinner["user"]["interrupts_by_source"]["local_timer"] >= 0.9 * ticks
    assert spinner["cpu_ns"] >= 0.98e9 * seconds
    assert sleeper["interrupts_by_source"].get("local_timer", 0) <= 0.03 * ticks
    return ticks / (seconds * hz)


def test_ticks_follow_cpu_time(host):
    # A hypervisor's pause swallows ticks. Other programs' timers add some, so it is a guest that
    # checks the upper bound.
    assert any(spin_beside_a_sleeper(host) >= 0.95 for _ in range(8))


def test_threads_are_kept_apart(host):
    (process,) = count(host, "--per-thread", *subject(host, "threads", 1000))["processes"]
    assert process["comm"] == "count_subject"
    assert {thread["comm"]: calls(thread) for thread in process["threads"]} == {
        "count_subject": 0, "worker1": 1000, "worker2": 2000, "worker3": 3000, "worker4": 4000}
    for key in TOTALS:
        assert process[key] == sum(thread[key] for thread in process["threads"])


def test_a_second_program_counts_nothing_twice(host):
    document = host.run(*AS_IF_PREEMPTIBLE, "taskset", "-c", 1, host.binary, "count", "--json", "-",
                        *subject(host, "threads", 20_000)).json()
    assert calls(document["total"]) + document["lost"]["events"] >= 200_000
    assert calls(document["total"]) <= 200_000


def test_thousands_of_children_outnumber_the_table(host):
    document = count(host, "--table-size", 16384, *subject(host, "children", 5000))
    assert document["exact"], document["inexact_reason"]
    assert sorted(map(calls, document["processes"])) == [0] + [3] * 5000
    for key in TOTALS:
        assert document["total"][key] == sum(process[key] for process in document["processes"])


def test_a_full_table_is_reported(host):
    result = host.whylat("count", "--table-size", 16, "--json", "-", "sh", "-c", "/bin/true; :")
    assert result.json()["exact"] is False
    assert result.json()["lost"]["events"] > 0
    assert re.search(r"NOT EXACT: a table was full.*--table-size", result.stderr)


def test_a_running_process_with_its_threads(host):
    target = host.spawn(host.program("count_subject"), "threads-on-signal", 500)
    target.wait_for("ready")
    counter = host.spawn_whylat("count", "-p", target.pid, "--json", "-")
    counter.wait_for("counting")
    host.run(host.program("count_exact"), 77, 0, 0)
    target.signal(signal.SIGUSR1)
    (process,) = counter.wait().json()["processes"]
    assert (process["pid"], calls(process)) == (target.pid, 5000)


@pytest.mark.parametrize("amount", [10, 1_000_000])
def test_timed_calls_count_exactly_while_their_thread_keeps_its_cpu(host, amount):
    target = host.spawn("taskset", "-c", 1, host.program("count_subject"), "call-and-stay", amount)
    target.wait_for("ready")
    counter = host.spawn("taskset", "-c", 0, host.binary, "count", "-p", target.pid, "--time",
                         "-I", "10ms", "--json", "-")
    counter.wait_for("counting")
    target.signal(signal.SIGUSR1)
    target.wait_for("done")
    total = counter.stop(status=0).json()["total"]
    assert (calls(total), total["syscalls_by_name"]["getuid"]) == (amount, amount)
    assert total["time_ns"]["syscalls_by_name"]["getppid"] > 10 * amount


@pytest.mark.parametrize("calls, size", [(200, 1 << 16), (10_000, 1 << 11)])
def test_the_time_of_syscalls_is_what_the_program_measured(host, calls, size):
    script = ("import os, time; began = time.monotonic_ns(), time.thread_time_ns()\n"
              f"for _ in range({calls}): os.getrandom({size})\n"
              "print(time.monotonic_ns() - began[0], time.thread_time_ns() - began[1])")
    printed = host.whylat("count", "--time", "--json", "count.json", "--", sys.executable, "-c",
                          script).stdout
    wall_ns, cpu_ns = map(int, printed.split()[:2])
    times = json.loads(host.read("count.json"))["total"]["time_ns"]
    assert cpu_ns / 2 < times["syscalls_by_name"]["getrandom"] < 1.1 * wall_ns


def test_times_nest_within_the_run(host):
    document = count(host, "--time", "--", "sh", "-c", "sleep 0.2; :")
    (sleeper,) = [process for process in document["processes"] if process["comm"] == "sleep"]
    times = sleeper["time_ns"]
    assert times["context_switches"] >= 0.1e9
    assert times["page_faults"] > 0
    # The sleep is time off the CPU, and not the syscall's.
    assert 0 < times["syscalls_by_name"]["clock_nanosleep"] <= sleeper["cpu_ns"]
    assert sum(times.get(key, 0) for key in TOTALS) <= document["duration_ns"]


def test_intervals_add_up_and_a_replay_reads_the_same(host):
    live = host.whylat("count", "-I", "50ms", "--time", "--per-thread", "--record", "count.whylat",
                       "--json", "live.json", "--csv", "live.csv", *subject(host, "spin", 200))
    replay = host.whylat("report", "count.whylat", "--json", "again.json", "--csv", "again.csv")
    for suffix in ("json", "csv"):
        assert host.read(host.directory / f"live.{suffix}") == \
            host.read(host.directory / f"again.{suffix}")
    assert live.stderr == replay.stdout

    document = json.loads(host.read(host.directory / "live.json"))
    assert len(document["intervals"]) >= 2
    for key in TOTALS:
        assert document["total"][key] == sum(part["total"][key] for part in document["intervals"])
    rows = csv.DictReader(host.read(host.directory / "live.csv").splitlines())
    assert document["total"]["syscalls"] == sum(
        int(row["count"]) for row in rows if (row["period"], row["kind"]) == ("whole", "syscall"))


def test_output_and_status_pass_through(host):
    result = host.whylat("count", "sh", "-c", "echo out; exit 7", status=7)
    assert result.stdout == "out\n"
    assert re.search(r"^syscalls +\d", result.stderr, re.MULTILINE)
    assert "not visible: traps" in result.stderr
    assert "command not found" in host.whylat("count", "no-such-command", status=127).stderr


def test_a_duration_ends_a_command_and_syscalls_can_be_left_out(host):
    document = count(host, "-D", "100ms", "--no-syscalls", "--", "sleep", 100)
    assert document["duration_ns"] >= 1e8
    assert document["total"]["syscalls"] is None


def test_a_hostile_name_stays_text(host):
    script = r'printf "=\033[2J\377\"" >/proc/self/comm; /bin/true; :'
    result = host.whylat("count", "--json", "-", "--csv", "count.csv", "sh", "-c", script)
    assert '=\x1b[2J\\xff"' in [process["comm"] for process in result.json()["processes"]]
    assert "\x1b" not in result.stderr
    assert not re.search(r',"?=', host.read(host.directory / "count.csv"))


def test_the_live_view_sorts_quits_and_restores_the_terminal(host):
    keyboard, terminal = pty.openpty()
    settings = termios.tcgetattr(terminal)
    shown = bytearray()

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            shown.extend(os.read(keyboard, 65536))
        return text in shown

    with subprocess.Popen([host.binary, "count", "-a"], stdin=terminal, stderr=terminal,
                          env={"TERM": "xterm"}, start_new_session=True,
                          preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as view:
        try:
            wait_until(lambda: shows(b"counting..."))
            os.write(keyboard, b"s")
            wait_until(lambda: shows(b"by syscalls"))
            os.write(keyboard, b"q")
            wait_until(lambda: shows(b"not visible"))
            assert view.wait(60) == 0
        finally:
            view.kill()
    assert b"all processes:" in shown.partition(b"\x1b[?1049l")[2]
    assert termios.tcgetattr(terminal) == settings


@pytest.mark.parametrize("arguments, status, message", [
    ((), 2, "say what to count"),
    (("-a", "-p", 1), 2, "-p does not go with"),
    (("-a", "--cgroup", "x"), 2, "only one of"),
    (("-a", "-I", "1"), 2, "with its unit"),
    (("-a", "-I", "1us"), 2, "10ms or more"),
    (("--cpu", "8000"), 2, "not online"),
    (("-a", "--overcount", "1,nan"), 2, "--overcount takes"),
    (("--cgroup", "/no/such"), 1, "not a version 2 cgroup"),
    (("-p", 2**30), 1, str(2**30)),
])
def test_bad_input(host, arguments, status, message):
    assert message in host.whylat("count", *arguments, status=status).stderr

"""The span tracer's own output, against what the traced processes really did."""

import signal
from collections import namedtuple

import pytest

from rig.machine import wait_until

SCHED, ALL = 2, 15
MACHINES = pytest.mark.on("host", "5.10", "6.12", "arm64")
SPIN = ("sh", "-c", "while :; do :; done")
Span = namedtuple("Span", "kind name source tid start end waker_tid waker_cpu waker_ns open "
                          "was_asleep")


def start_tracing(machine, sources, *processes):
    dump = machine.spawn(machine.program("span_dump"), sources, *(p.pid for p in processes))
    dump.wait_for("ready")
    return dump


def spans_of(dump):
    rows = (line.split("\t") for line in dump.stop(status=0).stdout.splitlines())
    return [Span(*row[:3], *map(int, row[3:])) for row in rows]


def wait_for_state(machine, process, name, state):
    wait_until(lambda: f"({name}) {state} " in machine.read(f"/proc/{process.pid}/stat"),
               f"{name} in state {state}")


def start_reader(machine):
    """It copies lines from a pipe, and sleeps between them."""
    reader = machine.spawn("taskset", "-c", 0, "sh", "-c",
                           "mkfifo /dev/shm/$$; exec 0<>/dev/shm/$$; rm /dev/shm/$$; exec cat")
    wait_for_state(machine, reader, "cat", "S")
    return reader


def wake(machine, reader, word):
    """Gives the writer's id, and the clock before and after its write."""
    now = f"{machine.program('inject')} now"
    script = f"echo $$; {now}; echo {word} >/proc/{reader.pid}/fd/0; {now}"
    numbers = machine.run("taskset", "-c", 1, "sh", "-ec", script).stdout.split()
    reader.wait_for(word)
    wait_for_state(machine, reader, "cat", "S")
    return map(int, numbers)


@MACHINES
def test_a_waker_is_named_by_thread_cpu_and_time(machine):
    reader = start_reader(machine)
    dump = start_tracing(machine, ALL, reader)
    wake(machine, reader, "first")
    writer, before, after = wake(machine, reader, "second")
    spans = spans_of(dump)

    (sleep,) = (span for span in spans if span.waker_tid == writer)
    assert (sleep.kind, sleep.name, sleep.source, sleep.waker_cpu) == ("blocked", "read", "sh", 1)
    assert max(before, sleep.start) < sleep.waker_ns <= min(after, sleep.end)
    assert {(span.kind, span.name) for span in spans if span.open} == {("blocked", "read"),
                                                                       ("syscall", "read")}


@MACHINES
def test_a_timer_never_names_the_task_that_it_hit(machine):
    """Without the irq source no tracepoint tells of the interrupt."""
    machine.spawn("taskset", "-c", 1, *SPIN)
    sleeper = machine.spawn("taskset", "-c", 1, machine.program("marked_loop"), "block", 0)
    sleeper.wait_for("^tid")
    dump = start_tracing(machine, SCHED, sleeper)
    seen = sleeper.stdout.count("spike")
    wait_until(lambda: sleeper.stdout.count("spike") >= seen + 4, "four more sleeps")

    sleeps = [span for span in spans_of(dump) if span.name == "clock_nanosleep"]
    assert len(sleeps) >= 3
    assert {(span.waker_tid, span.source) for span in sleeps} <= {(0, ""), (0, "an interrupt")}


@pytest.mark.on("host", "6.1", "6.12")
def test_a_waker_that_made_no_syscall_is_named(machine):
    """A task that is killed in user mode wakes its parent on the way back from an interrupt."""
    parent = machine.spawn("sh", "-c", "(while :; do :; done) & echo $!; wait; echo over; sleep 99")
    child = int(parent.wait_for(r"(\d+)\n")[1])
    dump = start_tracing(machine, ALL, parent)
    for number, state in ((signal.SIGSTOP, "T"), (signal.SIGCONT, "S")):
        parent.signal(number)
        wait_for_state(machine, parent, "sh", state)
    machine.sh(f"kill -9 {child}")
    parent.wait_for("over")
    assert child in [span.waker_tid for span in spans_of(dump)]


@MACHINES
def test_a_stop_says_whether_the_thread_was_asleep(machine):
    reader, spinner = start_reader(machine), machine.spawn(*SPIN)
    dump = start_tracing(machine, SCHED, reader, spinner)
    for process, name in ((reader, "cat"), (spinner, "sh")):
        process.signal(signal.SIGSTOP)
        wait_for_state(machine, process, name, "T")
    stops = {span.tid: span for span in spans_of(dump) if span.kind == "stopped"}
    assert all(span.open and span.name == "SIGSTOP" for span in stops.values())
    assert (stops[reader.pid].was_asleep, stops[spinner.pid].was_asleep) == (1, 0)


@pytest.mark.on("host", "5.10")
def test_an_open_wait_comes_with_the_task_in_its_way(machine):
    """The tracer runs on the spinner's only CPU, so it finds the spinner queued behind itself."""
    spinner = machine.spawn("taskset", "-c", 1, *SPIN)
    wait_for_state(machine, spinner, "sh", "R")
    dump = start_tracing(machine, SCHED, spinner)
    started = machine.read(f"/proc/{spinner.pid}/schedstat")
    wait_until(lambda: machine.read(f"/proc/{spinner.pid}/schedstat") != started, "its next turn")
    machine.run("taskset", "-p", "-c", 1, dump.pid)
    assert [(span.name, span.tid) for span in spans_of(dump) if span.open] == [
        ("run queue", spinner.pid), ("span_dump", 0)]

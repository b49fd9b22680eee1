"""Targets of `watch` that take in a whole CPU or cgroup, beside other targets."""

import pytest
from rig.watching import Watcher, stop_for

CGROUP = "/sys/fs/cgroup/marked"


def looping(guest, cpu, cause="none"):
    program = guest.spawn("taskset", "-c", cpu, guest.program("marked_loop"), cause, 0)
    program.wait_for("^tid")
    return program


@pytest.mark.on("6.12")
def test_a_cpu_and_a_process_elsewhere(guest):
    on_the_cpu, named, stranger = looping(guest, 1), looping(guest, 0), looping(guest, 0)
    watcher = Watcher(guest, "--threshold", "200ms", "--cpu", 1, "-p", named.pid)
    for program in (stranger, named, on_the_cpu):
        stop_for(program, guest, 0.3)
    watcher.wait_for_incident(after=1, kind="stopped")
    watcher.stop()
    assert {line["tid"] for line in watcher.incidents(kind="stopped")} == {
        named.pid, on_the_cpu.pid}


@pytest.mark.on("6.12")
def test_marks_of_a_cgroup_alone(guest):
    inside = looping(guest, 0, "block")
    looping(guest, 1, "block")
    guest.sh(f"mkdir {CGROUP}; echo {inside.pid} >{CGROUP}/cgroup.procs")
    guest.defer(f"rmdir {CGROUP}")
    watcher = Watcher(guest, "--marks", "--threshold", "15ms", "--cgroup", CGROUP)
    watcher.wait_for_incident(after=2, name="clock_nanosleep")
    watcher.stop()
    assert {line["tid"] for line in watcher.incidents()} == {inside.pid}

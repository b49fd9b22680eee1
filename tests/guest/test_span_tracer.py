"""What the span tracer can name on each kernel, beyond the causes that test_causes.py injects."""

import json
import re

import pytest

from rig.verdicts import blamed_ns, causes, check_invariants

CGROUP = "/sys/fs/cgroup/small"


def trace_last_step(machine, *command):
    run = machine.whylat("trace", "--json", "out.json", "--", *command)
    document = json.loads((machine.directory / "out.json").read_text())
    check_invariants(document)
    (step,) = (o for o in document["results"][0]["outliers"] if o["iteration"] == 200)
    return step, run.stdout


@pytest.mark.on("host", "5.10", "6.1", "6.12")
def test_a_fault_has_its_address_and_mapping(machine):
    (machine.directory / "table.bin").write_bytes(b"x" * (1 << 20))
    step, stdout = trace_last_step(machine, machine.program("paging_loop"), "table.bin")
    start, end = (int(word, 16) for word in re.search(r"mapped (\w+) (\w+)", stdout).groups())
    faults = causes(step, kind="fault", name="table.bin")
    assert faults and all(start <= int(fault["address"], 16) < end for fault in faults), step


@pytest.mark.on("6.1")
def test_reclaim_inside_a_fault_is_named(guest):
    (guest.directory / "table.bin").write_bytes(b"x" * (8 << 20))
    guest.sh(f"echo +memory >/sys/fs/cgroup/cgroup.subtree_control; mkdir {CGROUP}; "
             f"echo 6M >{CGROUP}/memory.high")
    guest.defer(f"rmdir {CGROUP}; echo -memory >/sys/fs/cgroup/cgroup.subtree_control")
    step, _ = trace_last_step(guest, "sh", "-c", f'echo 0 >{CGROUP}/cgroup.procs; exec "$0" "$1"',
                              guest.program("paging_loop"), "table.bin")
    assert blamed_ns(step, kind="fault", name="cgroup reclaim"), step


@pytest.mark.on("6.12")
def test_compaction_is_named(guest):
    step, _ = trace_last_step(guest, guest.program("paging_loop"), "--compact")
    assert blamed_ns(step, name="compaction"), step


@pytest.mark.on("6.1", "6.12")
def test_a_kernel_says_what_it_cannot_tell(guest):
    report = guest.whylat("run", "--transport", "spin", "-n", 1000).stdout
    assert ("cannot show: IPI senders" in report) == (guest.name == "6.1")


@pytest.mark.on("host")
def test_the_tick_is_seen_without_a_vector_tracepoint(machine):
    """As on Hyper-V, where its vector has none."""
    document = machine.whylat_json("run", "--transport", "spin", "-D", 1, "--threshold", "1us",
                                   env={"WHYLAT_HIDE_TRACEPOINTS": "local_timer_*"})
    check_invariants(document)
    assert "timer interrupt" in document["facts"]["local"]["missing"]
    ticks = causes(document["results"][0], kind="timer", name="scheduler tick")
    assert sum(tick["count"] for tick in ticks) >= 10


@pytest.mark.on("host")
def test_spans_line_up_inside_a_time_namespace(machine):
    document = machine.run("unshare", "--time", "--monotonic", 86400, "--fork", machine.binary,
                           "run", "--transport", "spin", "-D", 0.5, "--json", "-").json()
    assert blamed_ns(document["results"][0], kind="timer") > 0

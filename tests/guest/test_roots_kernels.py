"""Roots that need a guest's settings or devices, and chains and samples on other kernels."""

import dataclasses
import re

import pytest

from accuracy.injections import Chained
from accuracy.stage import MS, Stage
from rig.advice import Measured
from rig.guest import Guest
from rig.specs import SPECS
from rig.steps import own_causes, roots, threads_of, trace_steps
from rig.verdicts import blamed_ns
from rig.watching import Watcher

CGROUP = "/sys/fs/cgroup/db"
IN_CGROUP = ("sh", "-c", f'echo $$ >{CGROUP}/cgroup.procs; exec "$@"', "sh")


def make_cgroup(guest, controller, limit, value):
    guest.sh(f"echo +{controller} >/sys/fs/cgroup/cgroup.subtree_control; mkdir {CGROUP}")
    guest.defer(f"rmdir {CGROUP}")
    guest.write(f"{CGROUP}/{limit}", value)


def make_disk(guest, *settings, ns=2 * MS):
    """The file `disk` is a device that takes `ns` for each request, and one at a time."""
    guest.run("modprobe", "null_blk", "irqmode=2", f"completion_nsec={ns}", "hw_queue_depth=1",
              *settings)
    guest.defer("until rmmod null_blk; do sleep 0.1; done")
    guest.sh("ln -s /dev/nullb0 disk")


@pytest.mark.on("5.10", "6.1", "arm64")
def test_a_chain_leads_over_tcp_to_a_function(guest):
    _, document = Chained("tcp", 2, "compute")(Stage(guest, guest), 5, 0)
    found = [cause for cause in document["results"][0]["causes"]
             if cause.get("root", {}).get("name") == "rebuild_table"]
    assert found and threads_of(found[0]) == ["client", "server1", "server2"]


@pytest.mark.on("5.10", "6.12", "arm64")
def test_an_event_loop_is_found(guest):
    results = guest.whylat_json("trace", "--", "sh", "-c",
                                'cd /run; rm -f back; exec "$0" condition',
                                guest.program("loop_shapes"))["results"]
    (workers,) = (result for result in results if result["name"] == "worker (futex)")
    assert blamed_ns(workers, kind="blocked", name="clock_nanosleep") > 50 * MS


@pytest.mark.on("6.12")
def test_following_raise_memory_high(guest):
    make_cgroup(guest, "memory", "memory.high", "4M")
    measured = trace_steps(guest, "grow", steps=170, threshold="20ms", launcher=IN_CGROUP)
    top = own_causes(measured)[0]
    assert (top["kind"], top["name"], top["detail"]) == ("throttled", "db", "memory.high")
    measured.advice("raise_memory_high", "throttled", "db")

    watcher = Watcher(guest, "--cgroup", CGROUP, "--threshold", "20ms")
    growing = guest.spawn(*IN_CGROUP, guest.program("slow_steps"), "grow", 1000)
    watcher.wait_for_incident(kind="throttled", name="db", detail="memory.high")
    growing.stop(9)
    watcher.stop()

    guest.write(f"{CGROUP}/memory.high", "max")
    assert not trace_steps(guest, "grow", steps=170, launcher=IN_CGROUP).causes("throttled")


@pytest.mark.on("5.10")
def test_a_disk_is_named_where_its_tracepoints_have_other_arguments(guest):
    make_disk(guest, ns=25 * MS)  # far longer than an emulated guest takes to issue a request
    top = roots(trace_steps(guest, "disk", steps=100, threshold="2ms"), "disk")[0]
    assert (top["root"]["name"], top["root"]["detail"]) == ("nullb0", "on the device")


@pytest.mark.on("6.12")
def test_following_separate_io(guest):
    make_disk(guest, ns=15 * MS)
    guest.sh("cp /bin/dd backupd")
    stepping = guest.spawn(guest.program("slow_steps"), "disk", 1_000_000)
    stepping.wait_for("ready")

    def measure_beside(writer):
        """Most steps come before the writer, so that those behind it are outliers."""
        recording = f"{len(writer)}.wlr"
        tracer = guest.spawn_whylat("trace", "--threshold", "25ms", "--record", recording,
                                    "--json", "-", "-p", stepping.pid)
        tracer.wait_for("timing")
        guest.sh(f"sleep 2; {writer}")
        return Measured(guest, recording, tracer.stop(status=0).json())

    measured = measure_beside("./backupd if=/dev/zero of=disk bs=4M count=2 oflag=direct seek=1")
    top = roots(measured, "disk")[0]
    assert [top["root"][key] for key in ("name", "detail", "source")] == [
        "nullb0", "queued", "backupd"]
    assert top["chain"][0]["waits_for"].startswith("pwrite64 of nullb0")
    measured.advice("separate_io", "disk", "backupd")
    assert not [cause for cause in roots(measure_beside("true"), "disk") if cause["root"]["source"]]


@pytest.mark.on("6.12")
def test_an_io_limit_is_throttled(guest):
    make_disk(guest)
    make_cgroup(guest, "io", "io.max", guest.read("/sys/block/nullb0/dev").strip() + " wiops=100")
    assert trace_steps(guest, "disk", steps=100, threshold="20ms",
                       launcher=IN_CGROUP).causes("throttled", "^db$")[0]["detail"] == "io.max"


@pytest.mark.on("6.12")
def test_a_fault_says_that_it_read_from_swap(guest):
    make_disk(guest, "memory_backed=1", "gb=1")
    guest.sh("mkswap /dev/nullb0; swapon /dev/nullb0")
    guest.defer("swapoff /dev/nullb0")
    make_cgroup(guest, "memory", "memory.max", "max")
    measured = trace_steps(guest, "swap", steps=150, threshold="2ms",
                           launcher=(*IN_CGROUP, "env", "-C", CGROUP))
    assert measured.causes("fault", "read from swap")
    assert any(cause["detail"] == "swap" for cause in roots(measured, "disk"))


@pytest.mark.on("6.1")
def test_a_kernel_lock_leads_to_its_owner(guest):
    measured = trace_steps(guest, "inode", steps=40, threshold="10ms",
                           launcher=("env", "-C", "/run"))
    top = [cause for cause in own_causes(measured) if cause["kind"] == "blocked"][0]
    assert top["detail"].startswith("a kernel lock in ") and threads_of(top)[1:] == ["holder"]


@pytest.mark.on("6.12")
@pytest.mark.parametrize("trouble, root", [
    ("loss 5%", "retransmission"), ("delay 100ms reorder 90%", r"waiting for 127.0.0.1:\d+")])
def test_trouble_on_the_wire_is_named(guest, trouble, root):
    guest.sh(f"tc qdisc add dev lo root netem {trouble}")
    guest.defer("tc qdisc del dev lo root")
    measured = trace_steps(guest, "tcp", steps=100, threshold="80ms")
    assert any(re.fullmatch(root, cause["root"]["name"]) for cause in roots(measured, "network"))


def test_the_scan_of_numa_balancing_is_named(tmp_path):
    spec = dataclasses.replace(SPECS["6.1"], kernel_arguments="numa=fake=2 numa_balancing=enable "
                                                              "transparent_hugepage=never")
    with Guest(spec, tmp_path) as guest:
        measured = trace_steps(guest, "large-heap", steps=10_000, threshold="3ms")
    assert measured.causes("code", "task_numa_work")
    measured.advice("stop_numa_balancing", "task_numa_work")

"""Advice that changes a host: following it removes the cause that it named."""

import dataclasses
import json
import re

import pytest

from accuracy.stage import MS
from rig.advice import LOOP_CPU, measure, obey, spin, trace
from rig.guest import Guest
from rig.specs import SPECS
from rig.verdicts import causes

CGROUPS = "/sys/fs/cgroup"


def booted_with(guest, advice):
    arguments = re.search(r"boot with (\S+)", advice["text"])[1]
    return Guest(dataclasses.replace(guest.spec, kernel_arguments=arguments), guest.directory)


def keep_running(guest, script):
    process = guest.spawn("sh", "-ec", f"echo ready; {script}")
    process.wait_for("ready")
    return process


@pytest.mark.on("6.12")
def test_following_move_irq(guest, host):
    guest.override("/proc/irq/4/smp_affinity_list", LOOP_CPU)
    # PREEMPT_RT takes a longer storm for a stuck line, and polls that from a timer on any CPU.
    size = 300 if guest.name == "6.12-rt" else 1500
    # The writer spins until its handler has run, so it must rank below a handler thread.
    guest.spawn(guest.program("inject"), "serial", "path=/dev/ttyS0", f"size={size}",
                "priority=10", f"period={40 * MS}").wait_for("ready")
    before = spin(guest, 1)
    obey(guest, before.advice("move_irq", "ttyS0", "ttyS0"))
    after = spin(guest, 1)

    (result,) = host.whylat_json("diff", before.recording, after.recording)["results"]
    (change,) = causes(result, kind="irq", name="ttyS0")
    assert (change["change"], change["after"]["value"]) == ("lower", 0)


@pytest.mark.on("6.12", stock_boot=True)
def test_following_stop_tick(guest):
    before = spin(guest, 1)
    with booted_with(guest, before.advice("stop_tick", "scheduler tick")) as rebooted:
        after = spin(rebooted, 1)
    ticks_before, ticks_after = (sum(cause["count"] for cause in measured.causes("timer", "tick"))
                                 for measured in (before, after))
    assert ticks_after < ticks_before / 5


@pytest.mark.on("6.12", stock_boot=True)
def test_following_isolate_cpu(guest):
    def among_jobs(machine):
        keep_running(machine, "while :; do for job in 1 2 3 4; do cksum /usr/bin/bash >/dev/null & "
                              "done; wait; done")
        return spin(machine, 1)

    advice = among_jobs(guest).advice("isolate_cpu", "cksum")
    guest.clean_up()
    with booted_with(guest, advice) as rebooted:
        assert among_jobs(rebooted).lost_ns("preempt", "cksum") == 0


@pytest.mark.on("6.12")
def test_a_kernel_thread_goes_when_it_is_moved(guest):
    ksmd = guest.run("pgrep", "-x", "ksmd").stdout.strip()
    guest.run("taskset", "-cp", LOOP_CPU, ksmd)
    guest.defer(f"taskset -cp 0-1 {ksmd}")
    guest.override("/sys/kernel/mm/ksm/run", 1)
    guest.spawn(guest.program("bystander"), "mergeable").wait_for("ready")
    obey(guest, spin(guest).advice("move_task", "ksmd", "ksmd"))
    assert spin(guest).lost_ns("preempt", "ksmd") == 0


@pytest.mark.on("6.12", stock_boot=True)
def test_following_slow_vmstat(guest):
    guest.override("/proc/sys/vm/stat_interval", 1)
    obey(guest, spin(guest, 2.2, cpu=0).advice("slow_vmstat", "vmstat"))
    guest.run("sleep", 2)  # The round that is already due still runs.
    assert spin(guest, 2.2, cpu=0).lost_ns("preempt", "vmstat") == 0


@pytest.mark.on("6.12", stock_boot=True)
def test_following_move_watchdog(guest):
    guest.override("/proc/sys/kernel/watchdog_cpumask", "0-1")
    guest.override("/proc/sys/kernel/watchdog_thresh", 2)  # a timer every 0.8 s
    guest.override("/proc/sys/kernel/watchdog", 1)
    obey(guest, spin(guest, 1.7).advice("move_watchdog", "watchdog"))
    assert spin(guest, 1.7).lost_ns("timer", "watchdog_timer_fn") == 0


@pytest.mark.on("6.12", stock_boot=True)
def test_following_move_workqueues(guest):
    guest.confine_workqueues(LOOP_CPU)
    guest.spawn("taskset", "-c", 0, guest.program("bystander"), "terminal").wait_for("ready")
    obey(guest, spin(guest).advice("move_workqueues", "kworker/u"))
    assert spin(guest).lost_ns("preempt", "kworker/u") == 0


@pytest.mark.on("6.1", "6.12")
def test_following_lift_quota(guest):
    """The quota is on the parent of the loop's cgroup, as for a pod and its container."""
    def in_container(prefix=""):
        guest.sh(f"""echo $$ >{CGROUPS}/pod/container/cgroup.procs
            exec {prefix} {guest.binary} trace --threshold 20ms --overwrite --json trace.json -- \\
                {guest.program("advised_loop")} none 0.5""")
        document = json.loads((guest.directory / "trace.json").read_text())
        return (causes(document["results"][0], kind="throttled"),
                [advice for advice in document["advice"] if advice["remedy"] == "lift_quota"])

    guest.sh(f"""cd {CGROUPS}; echo +cpu >cgroup.subtree_control; mkdir -p pod/container
        echo +cpu >pod/cgroup.subtree_control; echo 50000 100000 >pod/cpu.max""")
    guest.defer(f"rmdir {CGROUPS}/pod/container {CGROUPS}/pod")
    own_view = f"unshare -C -m sh -ec 'umount {CGROUPS}; mount -t cgroup2 none {CGROUPS}; \"$@\"' -"
    throttled, (advice,) = in_container(own_view)
    assert [cause["name"] for cause in throttled] == ["pod"]
    assert "cgroup pod " in advice["text"] and advice["command"] is None
    text = guest.sh(f"""echo $$ >{CGROUPS}/pod/container/cgroup.procs
        {own_view} setpriv --bounding-set=-all --inh-caps=-all {guest.binary} doctor""").stdout
    assert re.search(r"^  cpu_quota +cannot see the parent cgroups", text, re.M)

    _, (advice,) = in_container()
    obey(guest, advice)
    assert in_container() == ([], [])


@pytest.mark.on("6.1")
def test_following_lift_rt_limit(guest):
    def real_time_loop():
        return measure(guest, "trace", "--threshold", "10ms", "--", "taskset", "-c", LOOP_CPU,
                       "chrt", "--fifo", 1, guest.program("advised_loop"), "none", 0.5)

    guest.override("/proc/sys/kernel/sched_rt_runtime_us", 70_000)
    guest.override("/proc/sys/kernel/sched_rt_period_us", 100_000)
    obey(guest, real_time_loop().advice("lift_rt_limit", "throttled"))
    assert real_time_loop().lost_ns("throttled") == 0


@pytest.mark.on("6.12")
def test_time_for_normal_tasks_is_not_taken_for_the_rt_limit(guest):
    """From Linux 6.12 a deadline server gives them time, whatever sched_rt_runtime_us says."""
    # Only the CPU that the guest booted on has that server.
    keep_running(guest, "exec taskset -c 0 sh -c 'while :; do :; done'")
    measured = measure(guest, "trace", "--threshold", "10ms", "--", "taskset", "-c", 0,
                       "chrt", "--fifo", 1, guest.program("advised_loop"), "none", 3)
    assert measured.lost_ns("throttled") > 0
    assert "lift_rt_limit" not in [advice["remedy"] for advice in measured.all_advice("throttled")]


def special_boot(arguments, folder):
    return Guest(dataclasses.replace(SPECS["6.1"], kernel_arguments=arguments), folder)


@pytest.mark.on("6.1")
def test_following_migrate_timers(guest):
    def with_sockets(machine):
        sockets = machine.spawn("taskset", "-c", LOOP_CPU, machine.program("bystander"),
                                "keepalive")
        sockets.wait_for("ready")
        measured = spin(machine, 1.5)
        sockets.stop()
        return measured

    with special_boot("nohz_full=1", guest.directory) as tickless:
        tickless.sh("ip link set lo up; echo 0 >/proc/sys/kernel/timer_migration")
        advice = with_sockets(tickless).advice("migrate_timers", "tcp_keepalive_timer")
        (line,) = (line for line in tickless.whylat_json("doctor", "--cpu", LOOP_CPU)["jitter"]
                   if line["name"] == "timer_migration")
        assert (line["state"], line["command"]) == ("jitter", advice["command"])
        obey(tickless, advice)
        assert with_sockets(tickless).lost_ns("softirq", "tcp_keepalive_timer") == 0


@pytest.mark.on("6.1")
def test_following_stop_numa_balancing(guest):
    with special_boot("numa=fake=2", guest.directory) as numa:
        numa.write("/proc/sys/kernel/numa_balancing", 1)
        before = trace(numa, "own-memory", seconds=4)
        obey(numa, before.advice("stop_numa_balancing", "NUMA"))
        assert "touch_first" not in [advice["remedy"] for advice in before.all_advice("NUMA")]
        assert trace(numa, "own-memory", seconds=4).lost_ns("fault", "NUMA") == 0

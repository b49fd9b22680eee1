"""The unit of contrib/ and the drop-ins of the man page, under a systemd of their own."""

import re

import pytest

from rig.machine import wait_until
from rig.paths import ROOT

MARKS_DROP_IN, PROBE_DROP_IN = re.findall(
    r"```\n(\[Service\].*?)```", (ROOT / "docs/man/whylat-watch.1.scd").read_text(), re.DOTALL)
CAP_PERFMON, CAP_BPF = 38, 39


def start_service(guest, settings, drop_in=""):
    """Gives a process whose output is the service's log."""
    unit = (ROOT / "contrib/systemd/whylat-watch.service").read_text()
    (guest.directory / "whylat-watch.service").write_text(
        unit.replace("/usr/bin/whylat", "/opt/whylat") + drop_in
        + "[Service]\nStandardOutput=file:/units/log\n")
    (guest.directory / "settings").write_text(settings)
    guest.override("/proc/sys/kernel/perf_event_paranoid", 2)
    guest.defer("until find /sys/fs/cgroup/manager -depth -type d -delete; do sleep 0.1; done; "
                "rm -r /units /var/lib/private /var/lib/whylat")
    guest.spawn("unshare", "--mount", "sh", "-ec", f"""
        mkdir -p /units /opt /etc/default /var/lib /sys/fs/cgroup/manager
        cp {guest.binary} /opt; cp whylat-watch.service /units; cp settings /etc/default/whylat
        echo '[Unit]' >/units/sysinit.target
        echo $$ >/sys/fs/cgroup/manager/cgroup.procs
        mount -t tmpfs run /run
        SYSTEMD_UNIT_PATH=/units container=test exec unshare --pid --cgroup --kill-child \\
            --mount-proc sh -ec 'umount -l /sys/fs/cgroup; mount -t cgroup2 own /sys/fs/cgroup
                exec /lib/systemd/systemd --unit=whylat-watch.service'""")
    log = guest.spawn("tail", "-s", 0.1, "-F", "/units/log")
    log.wait_for("^whylat: watching")
    return log


def pid_of_service(guest):
    return guest.read("/sys/fs/cgroup/manager/system.slice/whylat-watch.service/cgroup.procs")\
        .split()[0]


def metrics(guest):
    return guest.run("/busybox", "wget", "-qO-", "http://127.0.0.1:9747/metrics").stdout


@pytest.mark.on("6.12")
def test_it_runs_with_two_capabilities_and_hands_on_none(guest):
    log = start_service(guest, "WHYLAT_OPTIONS=--threshold 1ms --flight-after 1ms --exec /bin/grep "
                               "--exec-arg ^CapEff --exec-arg /proc/self/status\n")
    pid = pid_of_service(guest)
    status = guest.read(f"/proc/{pid}/status")
    assert "Uid:\t0\t" not in status and "Seccomp:\t2" in status
    assert f"CapEff:\t{1 << CAP_PERFMON | 1 << CAP_BPF:016x}" in status

    guest.run("kill", "-USR1", pid)
    log.wait_for(r"^whylat: saved /var/lib/private/whylat/flight-")
    log.wait_for(r"^CapEff:\t0+$")
    wait_until(lambda: "whylat_interrupts_total{" in metrics(guest))
    assert "not traced" not in log.stdout


@pytest.mark.on("6.12")
def test_it_finds_the_marks_of_another_users_program(guest):
    log = start_service(guest, "WHYLAT_OPTIONS=--marks --threshold 10ms\n", MARKS_DROP_IN)
    guest.spawn("nsenter", f"--pid=/proc/{pid_of_service(guest)}/ns/pid",
                guest.program("marked_loop"), "block", 0)
    log.wait_for(r"request of marked_loop\[\d+\]: blocked")


@pytest.mark.on("6.12")
def test_a_verbs_probe_blames_its_peer(guest):
    server = guest.spawn_whylat("serve", "--listen", "127.0.0.1", env={"WHYLAT_TOKEN": "shared"})
    log = start_service(guest, "WHYLAT_TOKEN=shared\nWHYLAT_OPTIONS=--probe 127.0.0.1 "
                               "--threshold 100ms -- --op send\n", PROBE_DROP_IN)
    wait_until(lambda: re.search(r'^whylat_latency_seconds_count\S+ [1-9]', metrics(guest), re.M))
    loop = guest.read(f"/proc/{server.pid}/task/{server.pid}/children").split()[0]
    guest.sh(f"kill -STOP {loop}; sleep 0.5; kill -CONT {loop}")
    log.wait_for(r"probe of whylat-loop\[\d+\]: .*peer stopped SIGSTOP")

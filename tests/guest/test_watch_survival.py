"""What `whylat watch` survives, where the test must control the whole machine."""

import signal

import pytest

from rig.machine import wait_until
from rig.watching import Watcher, stop_for

CGROUP = "/sys/fs/cgroup/service"
ONLINE = "/sys/devices/system/cpu/cpu1/online"


@pytest.mark.on("6.12")
def test_cpu_hotplug_and_a_full_disk(guest):
    guest.override("/proc/sys/kernel/bpf_stats_enabled", 1)
    guest.sh("mkdir /run/disk; mount -t tmpfs -o size=64k disk /run/disk; "
             "mkdir /run/disk/flight; cat /dev/zero >/run/disk/filler || true")
    guest.defer(f"echo 1 >{ONLINE}; umount -l /run/disk")
    watcher = Watcher(guest, "--cpu", 1, "--threshold", "5us", "--flight-dir", "/run/disk/flight",
                      "--flight-above", "1h", "--json", "/run/disk/log", "--rate", 1)

    # Too briefly for a look at the list of online CPUs to notice.
    guest.sh(f"echo 0 >{ONLINE}; echo 1 >{ONLINE}")
    watcher.process.wait_for("came online")
    faulter = guest.spawn("taskset", "-c", 1, guest.program("watch_subject"), "fault", 50)
    faulter.wait_for("ready")
    faults = watcher.metric("whylat_lost_seconds_total", kind="fault")
    wait_until(lambda: faulter.signal(signal.SIGUSR1) or
               watcher.metric("whylat_lost_seconds_total", kind="fault") > faults)
    assert watcher.metric("whylat_bpf_run_seconds_total") > 0

    watcher.process.signal(signal.SIGUSR1)
    watcher.wait_for_metric("whylat_failures_total", kind="recording")
    assert watcher.metric("whylat_failures_total", kind="line") > 0
    assert guest.sh("rm /run/disk/filler; ls /run/disk/flight").stdout == ""
    watcher.process.signal(signal.SIGUSR1)
    watcher.wait_for_metric("whylat_flight_recordings_total")
    assert "No space left" in watcher.process.stop(status=1).stderr
    assert '"summary"' in guest.read("/run/disk/log")


@pytest.mark.on("6.1")
def test_a_reused_pid_is_a_stranger(guest):
    gone, stays = guest.spawn("sleep", 1000), guest.spawn("sleep", 1000)
    watcher = Watcher(guest, "-p", gone.pid, "-p", stays.pid)
    gone.stop(signal.SIGKILL)
    watcher.process.wait_for(f"process {gone.pid} has ended")
    guest.write("/proc/sys/kernel/ns_last_pid", gone.pid - 1)
    stranger = guest.spawn("sleep", 1000)
    assert stranger.pid == gone.pid
    stop_for(stranger, guest, 0.3)
    stop_for(stays, guest, 0.3)
    assert watcher.wait_for_incident(kind="stopped")["tid"] == stays.pid


@pytest.mark.on("tuned")
def test_a_cgroup_that_is_made_anew(guest):
    guest.sh(f"mkdir {CGROUP}")
    guest.defer(f"rmdir {CGROUP}")
    watcher = Watcher(guest, "--cgroup", "service")
    guest.sh(f"rmdir {CGROUP}")
    watcher.process.wait_for("is gone")
    guest.sh(f"mkdir {CGROUP}")
    watcher.process.wait_for("is back")
    outsider, member = guest.spawn("sleep", 1000), guest.spawn("sleep", 1000)
    guest.write(f"{CGROUP}/cgroup.procs", member.pid)
    stop_for(outsider, guest, 0.3)
    stop_for(member, guest, 0.3)
    assert watcher.wait_for_incident(kind="stopped")["tid"] == member.pid
    watcher.wait_for_metric("whylat_context_switches_total", comm="sleep")

"""What `whylat watch` survives, where the test must control the whole machine."""

import signal

import pytest

from rig.machine import wait_until
from rig.paths import ROOT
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
    assert "No space left" in watcher.process.stop(status=0).stderr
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


@pytest.mark.on("6.12-rt")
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


@pytest.mark.on("6.12")
def test_a_verbs_probe_blames_its_peer(guest):
    env = {"WHYLAT_TOKEN": "shared"}
    server = guest.spawn_whylat("serve", env=env)
    watcher = Watcher(guest, "--probe", "127.0.0.1", "--threshold", "100ms", "--", "--op", "send",
                      env=env)
    watcher.wait_for_metric("whylat_latency_seconds_count", series="probe")
    loop = guest.read(f"/proc/{server.pid}/task/{server.pid}/children").split()[0]
    guest.sh(f"kill -STOP {loop}; sleep 0.5; kill -CONT {loop}")
    assert watcher.wait_for_incident(kind="stopped", side="remote")["series"] == "probe"


@pytest.mark.on("6.12")
def test_the_unit_runs_under_systemd_without_root(guest):
    guest.override("/proc/sys/kernel/perf_event_paranoid", 2)
    guest.defer("until find /sys/fs/cgroup/manager -depth -type d -delete; do sleep 0.1; done")
    guest.spawn("unshare", "--mount", "sh", "-ec", f"""
        mkdir -p /units /opt /etc/default /var/lib /sys/fs/cgroup/manager
        cp {guest.binary} /opt/whylat
        sed s,/usr/bin/whylat,/opt/whylat, {ROOT}/contrib/systemd/whylat-watch.service \\
            >/units/whylat-watch.service
        printf '[Service]\\nStandardOutput=file:/units/log\\n' >>/units/whylat-watch.service
        echo '[Unit]' >/units/sysinit.target
        echo 'WHYLAT_OPTIONS=--threshold 1ms --flight-after 1ms --exec /bin/grep' \\
            '--exec-arg ^CapEff --exec-arg /proc/self/status' >/etc/default/whylat
        echo $$ >/sys/fs/cgroup/manager/cgroup.procs
        mount -t tmpfs run /run
        SYSTEMD_UNIT_PATH=/units container=test exec unshare --pid --cgroup --kill-child \\
            --mount-proc sh -ec 'umount -l /sys/fs/cgroup; mount -t cgroup2 own /sys/fs/cgroup
                exec /lib/systemd/systemd --unit=whylat-watch.service'""")
    log = guest.spawn("tail", "-F", "/units/log")
    log.wait_for("^whylat: watching")
    pid = guest.run("pidof", "whylat").stdout.strip()
    status = guest.read(f"/proc/{pid}/status")
    assert "Uid:\t0\t" not in status and "Seccomp:\t2" in status
    assert f"CapEff:\t{1 << 38 | 1 << 39:016x}" in status

    guest.run("kill", "-USR1", pid)
    log.wait_for(r"^whylat: saved /var/lib/private/whylat/flight-")
    log.wait_for(r"^CapEff:\t0+$")
    assert "whylat_interrupts_total{" in guest.run("/busybox", "wget", "-qO-",
                                                   "http://127.0.0.1:9747/metrics").stdout
    assert "not traced" not in log.stdout

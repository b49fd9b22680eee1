"""Starts the tools that whylat is compared with, away from the measured CPU."""

from rig.host import Host
from rig.machine import Argument, Process

MEASURED_CPU = 1
OTHER_CPU = 0
ON_MEASURED_CPU = ("taskset", "-c", MEASURED_CPU)
ON_OTHER_CPU = ("taskset", "-c", OTHER_CPU)
# perf and bpftrace need tracefs; a mount namespace of their own leaves the host's as it is.
WITH_TRACEFS = ("unshare", "--mount", "sh", "-ec",
                'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing\n'
                'mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug\n'
                'exec "$@"', "sh")


def start_bpftrace(host: Host, program: str) -> Process:
    """Returns once it has attached: its timers start last."""
    process = host.spawn(*WITH_TRACEFS, *ON_OTHER_CPU, "bpftrace", "-B", "none", "-e", program +
                         ' interval:ms:100 /!@said/ { @said = 1; printf("attached\\n"); }')
    process.wait_for("attached")
    return process


def start_whylat_run(host: Host, *flags: Argument) -> Process:
    """Returns once the warm-up is over."""
    process = host.spawn_whylat("run", "--cpu", MEASURED_CPU, *flags)
    process.wait_for("measuring")
    return process

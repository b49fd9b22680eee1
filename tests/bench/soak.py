"""Watches a process that forks without end, and checks that the watcher's memory stays flat."""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

from rig.host import Host
from rig.watching import Watcher

CHILDREN = 60_000  # at most: a shorter soak forks faster
PARTS = 4
SCRAPES_PER_PART = 60
LIMIT_MIB = 32
GROWTH_MIB = 1


def soak(host: Host, minutes: float) -> list[float]:
    """The peak resident memory in each part of the time, in MiB."""
    churn = host.spawn("taskset", "-c", 1, host.program("watch_subject"), "churn",
                       round(CHILDREN / minutes / 60))
    watcher = Watcher(host, "-p", churn.pid, "--rate", 1, "--flight-dir", "flight",
                      "--flight-every", 30, "--flight-quota", "256K", "--exec", "/bin/true")
    peaks = []
    for _ in range(PARTS):
        readings = []
        for _ in range(SCRAPES_PER_PART):
            time.sleep(minutes * 60 / PARTS / SCRAPES_PER_PART)
            readings.append(watcher.metric("process_resident_memory_bytes") / 2**20)
        peaks.append(max(readings))
        print(f"resident: {min(readings):.1f} to {max(readings):.1f} MiB", flush=True)
    for name in ("whylat_incidents_total", "whylat_flight_recordings_total",
                 "whylat_events_lost_total", "whylat_counts_lost_total",
                 "process_cpu_seconds_total"):
        print(f"{name} {watcher.metric(name):g}")
    print(*re.findall(r"VmHWM.*", host.read(f"/proc/{watcher.process.pid}/status")))
    watcher.stop()
    return peaks


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=20)
    with tempfile.TemporaryDirectory(prefix="whylat-soak-") as directory:
        host = Host(Path(directory))
        try:
            peaks = soak(host, parser.parse_args().minutes)
        finally:
            host.clean_up()
    # Memory rises with new names and falls when they are dropped, so halves are compared.
    growth = max(peaks[PARTS // 2:]) - max(peaks[:PARTS // 2])
    is_met = max(peaks) < LIMIT_MIB and growth <= GROWTH_MIB
    print(f"peak {max(peaks):.1f} MiB, growth {growth:+.1f} MiB: {'met' if is_met else 'MISSED'}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())

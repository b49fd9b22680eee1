"""Runs a watch of each source under load, all at once, and checks that their memory stays flat."""

import argparse
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from rig.host import Host, free_port
from rig.machine import Argument, Process
from rig.memory import kib
from rig.watching import Watcher

CHILDREN = 60_000  # at most: a shorter soak forks faster
PARTS = 4
SCRAPES_PER_PART = 60
GROWTH_MIB = 1
TOTALS = ("whylat_incidents_total", "whylat_flight_recordings_total", "whylat_spans_total",
          "whylat_events_lost_total")
TOKEN = {"WHYLAT_TOKEN": "soak"}


def start_watchers(host: Host, minutes: float, forking_server: Process) -> dict[str, Watcher]:
    churn = host.spawn(host.program("watch_subject"), "churn", round(CHILDREN / minutes / 60))
    marked = host.spawn("nice", host.program("marked_loop"), "block", 0)
    redis_port, serve_port = free_port(), free_port()
    redis = host.spawn("redis-server", "--port", redis_port, "--bind", "127.0.0.1", "--save", "")
    host.wait_for_listener(redis_port)
    host.spawn("sh", "-c", f"exec redis-benchmark -h 127.0.0.1 -p {redis_port} -l -c 8 -r 1000 "
               "-t set,get,lrange_100 >/dev/null")
    host.spawn_whylat("serve", "--listen", "127.0.0.1", "-p", serve_port, env=TOKEN)
    sources: dict[str, list[Argument]] = {
        "interruptions": ["-p", churn.pid, "--syscalls", "--stacks"],
        "marks": ["-p", marked.pid, "--syscalls", "--marks"],
        "event loop": ["-p", redis.pid, "--event-loop"],
        "function": ["-p", marked.pid, "--syscalls", "-f", "handle_request"],
        "USDT": ["-p", forking_server.pid, "--syscalls", "--usdt",
                 "shop:request__start,request__done", "--label", "arg0"],
        "probe": ["--probe", "127.0.0.1", "--", "--transport", "tcp", "-p", serve_port],
    }
    return {name: Watcher(host, "--rate", 1, "--flight-dir", f"flight{number}", "--flight-every",
                          30, "--flight-quota", "8M", "--exec", "/bin/true", *flags, env=TOKEN,
                          ready="probe" if name == "probe" else "watching")
            for number, (name, flags) in enumerate(sources.items())}


def take_peak_mib(process: Process) -> float:
    """The kernel's high-water mark since the last call. Scrapes catch a burst only by luck."""
    folder = Path(f"/proc/{process.pid}")
    peak_kib = kib((folder / "status").read_text(), "VmHWM")
    (folder / "clear_refs").write_text("5")
    return peak_kib / 1024


def growth_of(parts: tuple[float, ...]) -> float:
    """Memory rises with new names and falls when they are dropped, so halves are compared."""
    return max(parts[PARTS // 2:]) - max(parts[:PARTS // 2])


def cells_of(parts: tuple[float, ...]) -> tuple[str, str]:
    return ", ".join(f"{mib:.1f}" for mib in parts), f"{growth_of(parts):+.1f}"


def measure_part(watchers: dict[str, Watcher], forking_server: Process,
                 seconds: float) -> dict[str, tuple[float, float]]:
    """The median and the peak of each watch's memory, in MiB."""
    sizes: dict[str, list[float]] = {name: [] for name in watchers}
    for _ in range(SCRAPES_PER_PART):
        forking_server.signal(signal.SIGUSR1)
        time.sleep(seconds / SCRAPES_PER_PART)
        for name, watcher in watchers.items():
            sizes[name].append(watcher.metric("process_resident_memory_bytes") / 2**20)
    return {name: (statistics.median(sizes[name]), take_peak_mib(watcher.process))
            for name, watcher in watchers.items()}


def soak(host: Host, minutes: float) -> bool:
    forking_server = host.spawn(host.program("usdt_server"))
    forking_server.wait_for("ready")
    watchers = start_watchers(host, minutes, forking_server)
    for watcher in watchers.values():
        take_peak_mib(watcher.process)  # that of loading would hide later ones
    parts = [measure_part(watchers, forking_server, minutes * 60 / PARTS) for _ in range(PARTS)]
    print("| source | median MiB in each quarter | growth | peak MiB | growth | incidents "
          "| recordings | spans | lost or shed | |\n" + "|---" * 10 + "|")
    verdicts = []
    for name, watcher in watchers.items():
        totals = [watcher.metric(total) for total in TOTALS]
        watcher.stop()
        medians, peaks = zip(*(part[name] for part in parts))
        verdicts.append(max(growth_of(medians), growth_of(peaks)) <= GROWTH_MIB and totals[0] > 0)
        print("|", " | ".join([name, *cells_of(medians), *cells_of(peaks),
                               *(f"{total:,.0f}" for total in totals),
                               "met" if verdicts[-1] else "MISSED"]), "|")
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=20)
    with tempfile.TemporaryDirectory(prefix="whylat-soak-") as directory:
        host = Host(Path(directory))
        try:
            return 0 if soak(host, parser.parse_args().minutes) else 1
        finally:
            host.clean_up()


if __name__ == "__main__":
    sys.exit(main())

"""The size of a recording, and how fast `report` reads it, against perf."""

import time
from functools import partial
from typing import Mapping

from rig.machine import Argument

from .harness import Bench, Figure

SPANS = 10_000_000
TIMEOUT = 600
# perf mounts tracefs if it is absent: let that happen in a namespace of its own.
PERF = ("unshare", "--mount", "perf")


def record(bench: Bench, name: str, calls: int) -> int:
    """Returns how many spans the recording holds."""
    document = bench.host.whylat_json(
        "trace", "--record", name, "--overwrite", "--ring-size", "64M", "--",
        bench.host.program("syscall_mix"), calls, timeout=TIMEOUT)
    return int(document["lost"]["delivered"])


def record_with_perf(bench: Bench, name: str, events: int) -> int:
    """A syscall is two events. Returns how many the file holds."""
    bench.host.run(*PERF, "record", "-q", "-B", "-N", "-m", "64M", "-o", name, "-e",
                   "raw_syscalls:sys_enter,raw_syscalls:sys_exit", "--",
                   bench.host.program("syscall_mix"), events // 2, timeout=TIMEOUT)
    statistics = bench.host.run(*PERF, "report", "--stats", "-i", name, timeout=TIMEOUT).stdout
    return int(statistics.partition("SAMPLE events:")[2].split()[0])


def cost(bench: Bench, *argv: Argument) -> Mapping[str, float]:
    start = time.perf_counter()
    bench.host.run("/usr/bin/time", "-o", "kilobytes", "-f", "%M", "sh", "-c",
                   'exec "$@" >/dev/null', "sh", *argv, timeout=TIMEOUT)
    return {"s": time.perf_counter() - start, "MB": int(bench.host.read("kilobytes")) * 1024 / 1e6}


def run(bench: Bench) -> None:
    events = {"small": record(bench, "small", SPANS // 10), "large": record(bench, "large", SPANS),
              "perf": record_with_perf(bench, "perf", SPANS)}
    sizes = {name: (bench.host.directory / name).stat().st_size / events[name] for name in events}
    costs = bench.compare({name: partial(cost, bench, bench.host.binary, "report", name)
                           for name in ("small", "large")}, rounds=6)
    costs["perf"] = {key: Figure([value] * len(costs["large"]["s"].values))
                     for key, value in cost(bench, *PERF, "script", "-i", "perf").items()}
    for name in events:
        (bench.host.directory / name).unlink()

    each = {name: Figure([1e9 * s / events[name] for s in costs[name]["s"].values])
            for name in events}
    titles = {"small": "whylat report", "large": "whylat report", "perf": "perf script (once)"}
    bench.table(["reader", "spans or events", "bytes each", "ns each", "peak MB"],
                [[titles[name], events[name], sizes[name], each[name], costs[name]["MB"].median]
                 for name in events])
    bench.at_most("bytes on disk for a span", sizes["large"], 12)
    bench.at_least("perf script / report, time for an event", each["perf"] / each["large"], 10)
    bench.at_most("report on 10 million spans, peak MB", costs["large"]["MB"], 200)
    tenfold = Figure([10 * ratio for ratio in (each["large"] / each["small"]).values])
    bench.at_most("report, time for ten times the data", tenfold, 11)

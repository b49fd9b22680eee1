"""Our median, traced, against perftest's, on the stand-in device: no syscall, 1 us each way."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from rig.standin import INFINIBAND, Fabric, Nic

from .harness import VALUE, Bench

OPERATIONS = ("write", "send", "read", "atomic")
ITERATIONS = 30000
CLIENT_CPU, SERVER_CPU = 1, 0
NIC = Nic("mlx5_0", INFINIBAND, "ib0")
TARGET = 1.02


def median_ns(listing: str) -> float:
    """Of the samples that -U lists, since the table has only two decimals."""
    samples = [float(line.partition(", ")[2]) for line in listing.splitlines()
               if line.partition(", ")[0].isdigit()]
    assert len(samples) >= ITERATIONS - 1, listing[-2000:]
    return 1000 * statistics.median(samples)


@dataclass(frozen=True)
class Race:
    directory: Path
    operation: str

    def whylat(self) -> float:
        with Fabric(self.directory) as fabric:
            host, _ = fabric.pair(NIC)
            run = host.whylat("run", "--op", self.operation, "-n", ITERATIONS, "-U",
                              "--cpu", CLIENT_CPU, "--peer-cpu", SERVER_CPU)
            return median_ns(run.stdout)

    def perftest(self) -> float:
        command = (f"ib_{self.operation}_lat", "-F", "-n", ITERATIONS)
        with Fabric(self.directory) as fabric:
            host, _ = fabric.pair(NIC)
            host.spawn("taskset", "-c", SERVER_CPU, *command)
            host.wait_for_listener(18515)
            run = host.run("taskset", "-c", CLIENT_CPU, *command, "-U", "127.0.0.1")
            return median_ns(run.stdout)


def run(bench: Bench) -> None:
    rows = []
    for operation in OPERATIONS:
        race = Race(bench.host.directory, operation)
        figures = bench.compare({"whylat": race.whylat, "perftest": race.perftest}, rounds=15)
        ours, theirs = figures["whylat"][VALUE], figures["perftest"][VALUE]
        low, high = (ours / theirs).interval
        rows.append((operation, ours, theirs,
                     f"{(ours / theirs).median:.3f} ({low:.3f} to {high:.3f})"))
        bench.at_most(f"{operation} median on the stand-in, whylat / perftest", ours / theirs,
                      TARGET)
    bench.table(["t_typical on the stand-in, ns", "whylat", "perftest", "ratio, 95% interval"],
                rows)

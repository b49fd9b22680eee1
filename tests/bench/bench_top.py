"""The memory of a report that lists a million outliers."""

from rig.machine import RigError

from .bench_exports import record_outliers
from .bench_recordings import cost
from .harness import Bench

TOP = 1_000_000


def run(bench: Bench) -> None:
    outliers = record_outliers(bench, "outliers", 2)
    if outliers < TOP:
        raise RigError(f"only {outliers:,} outliers were recorded: this host is too busy")
    listed = cost(bench, bench.host.binary, "report", "outliers", "--top", TOP, "--json", "-")
    size = (bench.host.directory / "outliers").stat().st_size / 1e6
    bench.table(["outliers", "recording, MB", "s", "peak MB"], [[outliers, size, *listed.values()]])
    bench.at_most(f"report --top {TOP} --json, peak MB", listed["MB"], 200)

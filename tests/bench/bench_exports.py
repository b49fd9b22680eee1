"""The time of --html and --perfetto beside that of the text report."""

from functools import partial

from .bench_recordings import TIMEOUT, cost, record
from .harness import Bench

SPANS = 30_000_000  # about 78 MB


def record_outliers(bench: Bench, name: str, seconds: float) -> int:
    """Every iteration is above this threshold. Returns how many of them left a record."""
    (result,) = bench.host.whylat_json("run", "--transport", "spin", "--threshold", "1ns", "-D",
                                       seconds, "--record", name, "--overwrite",
                                       timeout=TIMEOUT)["results"]
    return int(result["outlier_count"] - result["incomplete_count"])


def run(bench: Bench) -> None:
    events = {"spans": record(bench, "spans", SPANS),
              "outliers": record_outliers(bench, "outliers", 0.5)}
    for name, count in events.items():
        report = partial(cost, bench, bench.host.binary, "report", name)
        costs = bench.compare({"text": report, **{flag: partial(report, flag, "-")
                                                  for flag in ("--html", "--perfetto")}}, rounds=40)
        bench.figure_table(f"{count:,} {name}", costs)
        for flag in ("--html", "--perfetto"):
            bench.at_most(f"{flag} / text report, time for {count:,} {name}",
                          costs[flag]["s"] / costs["text"]["s"], 2)

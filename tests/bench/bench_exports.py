"""The time of --html and --perfetto beside the text report's, and the memory of a large --top."""

from functools import partial

from .bench_recordings import TIMEOUT, cost, record
from .harness import Bench

SPANS = 3_000_000
TOP = 1_000_000


def record_outliers(bench: Bench, name: str) -> int:
    """A threshold below the median makes every iteration an outlier. Returns how many have records.

    The round trip of shm is slow enough for the collector to keep most of them.
    """
    (result,) = bench.host.whylat_json("run", "--transport", "shm", "--threshold", "20ns", "-n",
                                       TOP + TOP // 4, "--record", name, "--overwrite",
                                       timeout=TIMEOUT)["results"]
    return int(result["outlier_count"] - result["incomplete_count"])


def run(bench: Bench) -> None:
    events = {"spans": record(bench, "spans", SPANS),
              "outliers": record_outliers(bench, "outliers")}
    for name, count in events.items():
        report = partial(cost, bench, bench.host.binary, "report", name)
        costs = bench.compare({"text": report, **{flag: partial(report, flag, "-")
                                                  for flag in ("--html", "--perfetto")}}, rounds=6)
        bench.figure_table(f"{count:,} {name}", costs)
        for flag in ("--html", "--perfetto"):
            bench.at_most(f"{flag} / text report, time for {count:,} {name}",
                          costs[flag]["s"] / costs["text"]["s"], 2)
    listed = cost(bench, bench.host.binary, "report", "outliers", "--top", TOP, "--json", "-")
    bench.at_most(f"--top {TOP} --json of {events['outliers']:,} outliers, peak MB", listed["MB"],
                  200)

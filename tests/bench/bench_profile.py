"""The cost of `profile` and the accuracy of its shares, beside perf."""

import re
import time
from typing import Mapping

from rig.machine import Argument

from .harness import Bench

ROUNDS_OF_WORK = 100
RATE = 10000
SHARES = {"split": 60, "libsplit_linked.so": 30, "libsplit_plugin.so": 10}


def run(bench: Bench) -> None:
    host = bench.host
    split = (host.program("split"), host.program("libsplit_plugin.so"))
    timed = ("taskset", "-c", 1, "bash", "-c", 'TIMEFORMAT="took %R"; time "$@"', "-", *split,
             ROUNDS_OF_WORK)
    sampling = ("-e", "cpu-clock", "-F", RATE)
    whylat = ("taskset", "-c", 0, host.binary, "profile", *sampling)
    perf = ("taskset", "-c", 0, "perf", "record", "-q", "-B", "-N", "--no-bpf-event", *sampling)

    def measure(*launcher: Argument) -> Mapping[str, float]:
        start = time.monotonic()
        result = host.run(*launcher, *timed)
        if "perf" in launcher:
            host.run("perf", "report", "--stdio", "--no-inline")
        own = float(result.stderr.split("took ")[1].split()[0])
        return {"target": 1000 * own, "set-up and report": 1000 * (time.monotonic() - start - own)}

    figures = bench.compare({
        "alone": measure,
        "whylat profile": lambda: measure(*whylat, "--"),
        "perf record, report": lambda: measure(*perf, "--"),
        "whylat profile -g": lambda: measure(*whylat, "-g", "--"),
        "perf, DWARF stacks": lambda: measure(*perf, "--call-graph", "dwarf", "--"),
    })
    bench.figure_table(f"ms, at {RATE:,} samples a second", figures)
    bench.at_most("the target's time, whylat over perf",
                  figures["whylat profile"]["target"] / figures["perf record, report"]["target"],
                  1.05)

    document = host.whylat_json("profile", "--", *perf[3:], "--", *split, 400)
    ours = {row["object"]: row["weight"] for row in document["objects"]}
    report = host.run("perf", "report", "--stdio", "-q", "-F", "period,dso").stdout
    theirs = {name: int(period) for period, name in re.findall(r"(\d+) +(\S+)", report)}
    bench.table(["object", "true, %", "whylat", "perf report"], [
        [name, str(share), *(f"{100 * weights[name] / sum(weights[n] for n in SHARES):.1f}"
                             for weights in (ours, theirs))]
        for name, share in SHARES.items()])

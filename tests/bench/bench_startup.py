"""From the start of the command to its first iteration after the warm-up, and to its exit."""

import time
from typing import Mapping

from .harness import Bench

FIRST = "to the first iteration, ms"


def run(bench: Bench) -> None:
    def start(*flags: str) -> Mapping[str, float]:
        began_ns = time.monotonic_ns()
        (result,) = bench.host.whylat_json("run", "-n", 1, *flags)["results"]
        return {FIRST: (result["end_ns"] - began_ns) / 1e6,
                "to the exit, ms": (time.monotonic_ns() - began_ns) / 1e6}

    figures = bench.compare({"shm": lambda: start("--transport", "shm"),
                             "spin": lambda: start("--transport", "spin"),
                             "shm --no-trace": lambda: start("--transport", "shm", "--no-trace")})
    bench.figure_table("run -n 1", figures)
    bench.at_most("start to first iteration, ms", figures["shm"][FIRST], 200)

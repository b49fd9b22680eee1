"""What marks and probes cost the program that is timed."""

import json
from typing import Mapping

from .harness import Bench


def run(bench: Bench) -> None:
    host = bench.host

    def cost(*launcher: str, mode: str = "marks") -> Mapping[str, float]:
        output = host.run(*launcher, host.program("mark_cost"), mode).stdout
        figures: dict[str, float] = json.loads(output.splitlines()[0])
        return figures

    trace = (str(host.binary), "trace")
    figures = bench.compare({"no tracer": cost, "under trace": lambda: cost(*trace, "--")},
                            rounds=15)
    traced = figures["under trace"]
    bench.figure_table("ns added to a loop", figures)
    bench.at_most("a pair of marks, no tracer, ns", figures["no tracer"]["pair of marks"], 2)
    for baseline in ("two bare clock reads", "two clock reads, subtracted"):
        bench.at_most(f"a traced pair beyond {baseline}, ns",
                      traced["pair of marks"] - traced[baseline], 5)

    def probe_cost() -> Mapping[str, float]:
        own = cost(*trace, "--json", "probed.json", "-f", "empty_function", "--", mode="calls")
        facts = json.loads(host.read("probed.json"))["facts"]["local"]
        return {"as the program timed it": own["call"],
                "stated, from": float(facts["probe.cost_low_ns"]),
                "stated, to": float(facts["probe.cost_high_ns"])}

    bench.figure_table("ns added to a call", bench.compare({"--function": probe_cost}))

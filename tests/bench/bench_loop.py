"""What tracing does to the shm loop."""

from typing import Mapping

from .harness import Bench

# Where its memory lands changes a run's median by some percent, so runs are short and many.
SECONDS = 0.03
ROUNDS = 500
KEYS = ("p50", "p99", "p99_9")


def run(bench: Bench) -> None:
    def loop(*flags: str) -> Mapping[str, float]:
        document = bench.host.whylat_json("run", "--transport", "shm", "-D", SECONDS, *flags)
        return {key: document["results"][0]["latency"][key] for key in KEYS}

    # The second untraced run shows what a ratio reads when nothing differs.
    figures = bench.compare({"traced": loop, "--no-trace": lambda: loop("--no-trace"),
                             "--no-trace again": lambda: loop("--no-trace")}, rounds=ROUNDS)
    ratios = {name: {key: figures[name][key] / figures["--no-trace"][key] for key in KEYS}
              for name in ("traced", "--no-trace again")}
    bench.figure_table("round trip, ns", figures)
    bench.figure_table("ratio to --no-trace", ratios)
    bench.at_most("shm median, tracing on / off", ratios["traced"]["p50"], 1.01)
    bench.at_most("shm p99.9, tracing on / off", ratios["traced"]["p99_9"], 1.05)

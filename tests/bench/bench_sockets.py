"""The medians of the TCP, UDP and timer loops, against sockperf's and cyclictest's."""

import re
import statistics

from rig.host import free_port
from rig.machine import Argument

from .harness import VALUE, Bench
from .peers import MEASURED_CPU, ON_MEASURED_CPU, ON_OTHER_CPU, OTHER_CPU

MESSAGE_BYTES = 14  # sockperf's least
REAL_TIME = ("chrt", "--fifo", 80)


def run(bench: Bench) -> None:
    host = bench.host

    def whylat(*flags: Argument, launcher: tuple[Argument, ...] = (),
               traced: bool = False) -> float:
        document = host.run(*launcher, host.binary, "run", "--cpu", MEASURED_CPU, "-D", 0.5,
                            *([] if traced else ["--no-trace"]), "--json", "-", "--transport",
                            *flags).json()
        return float(document["results"][0]["latency"]["p50"])

    def sockperf(*flags: Argument) -> float:
        where: list[Argument] = ["-i", "127.0.0.1", "-p", free_port(), *flags]
        host.spawn(*ON_OTHER_CPU, "sockperf", "server", *where).wait_for("to block on")
        text = host.run(*ON_MEASURED_CPU, "sockperf", "ping-pong", *where, "-m", MESSAGE_BYTES,
                        "-t", 1, "--full-rtt").stdout
        return float(re.findall(r"percentile 50.000 = +([\d.]+)", text)[0]) * 1000

    def cyclictest() -> float:
        text = host.run("cyclictest", "--laptop", "-v", "-N", "-a", MEASURED_CPU, "-p", 80,
                        "-i", 1000, "-l", 500).stdout
        return statistics.median(map(int, re.findall(r"^ +0: *\d+: *(\d+)$", text, re.M)))

    pair: tuple[Argument, ...] = ("-s", MESSAGE_BYTES, "--peer-cpu", OTHER_CPU)
    figures = bench.compare({
        "tcp": lambda: whylat("tcp", *pair), "sockperf --tcp": lambda: sockperf("--tcp"),
        "udp": lambda: whylat("udp", *pair), "sockperf": sockperf,
        "timer": lambda: whylat("timer", launcher=REAL_TIME), "cyclictest": cyclictest,
        "tcp, traced": lambda: whylat("tcp", *pair, traced=True),
        "timer, traced": lambda: whylat("timer", launcher=REAL_TIME, traced=True)}, rounds=15)
    bench.figure_table("median, ns", figures)
    for ours, theirs in (("tcp", "sockperf --tcp"), ("udp", "sockperf"), ("timer", "cyclictest")):
        ratio = figures[ours][VALUE] / figures[theirs][VALUE]
        bench.at_most(f"{ours} / {theirs}", ratio, 1.03)
        bench.at_least(f"{ours} / {theirs}", ratio, 0.97)

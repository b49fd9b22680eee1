"""The medians of the TCP, UDP and timer loops, against sockperf's and cyclictest's."""

import re
from typing import Callable

from rig import cyclictest
from rig.host import free_port
from rig.machine import Argument, Process

from .harness import VALUE, Bench, Figure
from .peers import MEASURED_CPU, ON_MEASURED_CPU, ON_OTHER_CPU, OTHER_CPU

MESSAGE_BYTES = 14  # sockperf's least
REAL_TIME: list[Argument] = ["chrt", "--fifo", 80]
PAIR: list[Argument] = ["-s", MESSAGE_BYTES, "--peer-cpu", OTHER_CPU]
ROUNDS = 15
TURN_MS = 10


def _start(bench: Bench, transport: str, *flags: Argument) -> Process:
    launcher, own_flags = (REAL_TIME, []) if transport == "timer" else ([], PAIR)
    return bench.host.spawn(*launcher, bench.host.binary, "run", "--cpu", MEASURED_CPU, "--json",
                            "-", "--transport", transport, *own_flags, *flags)


def _median_of(run: Process) -> float:
    return float(run.wait().json()["results"][0]["latency"]["p50"])


def _beside_sockperf(bench: Bench, transport: str) -> tuple[float, float]:
    """Both at once, in short turns, so that they meet the host at the same speeds."""
    host = bench.host
    where: list[Argument] = ["-i", "127.0.0.1", "-p", free_port(),
                             *(["--tcp"] if transport == "tcp" else [])]
    server = host.spawn(*ON_OTHER_CPU, "sockperf", "server", *where)
    server.wait_for("to block on")
    client = host.spawn(*ON_MEASURED_CPU, "stdbuf", "-oL", "sockperf", "ping-pong", *where, "-m",
                        MESSAGE_BYTES, "-t", 1, "--full-rtt")
    client.wait_for("Starting test", interval=0.002)
    run = _start(bench, transport, "--no-trace", "-D", 1.3)
    host.spawn(*REAL_TIME, host.program("take_turns"), TURN_MS, run.pid, "--", client.pid)
    theirs = re.findall(r"percentile 50.000 = +([\d.]+)", client.wait().stdout)[0]
    return _median_of(run), float(theirs) * 1000


def _beside_cyclictest(bench: Bench, _: str) -> tuple[float, float]:
    """Both at once on one CPU. Their periods differ, so they seldom wake together."""
    run = _start(bench, "timer", "--no-trace", "-D", 2, "--interval", "2003us")
    theirs = cyclictest.median_ns(bench.host, MEASURED_CPU, priority=80, period_us=1997, loops=1000)
    return _median_of(run), theirs


def run(bench: Bench) -> None:
    races: dict[str, Callable[[Bench, str], tuple[float, float]]] = {
        "tcp": _beside_sockperf, "udp": _beside_sockperf, "timer": _beside_cyclictest}
    rows = []
    for transport, race in races.items():
        rounds = [race(bench, transport) for _ in range(bench.rounds or ROUNDS)]
        ours, theirs = (Figure(list(medians)) for medians in zip(*rounds))
        tracing = bench.compare({
            "on": lambda: _median_of(_start(bench, transport, "-D", 0.3)),
            "off": lambda: _median_of(_start(bench, transport, "-D", 0.3, "--no-trace"))})
        rows.append((transport, ours, theirs, tracing["on"][VALUE] / tracing["off"][VALUE]))
        bench.at_most(f"{transport} median / the other tool's", ours / theirs, 1.03)
        bench.at_least(f"{transport} median / the other tool's", ours / theirs, 0.97)
    bench.table(["median, ns", "whylat", "sockperf or cyclictest", "whylat, traced / not"], rows)

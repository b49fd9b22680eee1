"""The throughput that Redis and PostgreSQL keep under trace and watch."""

import re
import signal
from typing import Callable

from rig.host import free_port
from rig.machine import Argument
from rig.postgres import BIN, postgres

from .harness import VALUE, Bench

ALONE = "alone"
FLOOR = "empty BPF programs on syscalls and the scheduler"


def compare(bench: Bench, name: str, pid: int, load: list[Argument], figure: str) -> None:
    host = bench.host
    hooks = host.program("empty_hooks")

    def rate(*launcher: Argument) -> float:
        return float(re.findall(figure, host.run(*launcher, *load).stdout)[-1])

    def under(*command: Argument) -> Callable[[], float]:
        def measure() -> float:
            tracer = host.spawn_whylat(*command, "-p", pid)
            tracer.wait_for("timing|watching")
            measured = rate()
            tracer.stop(signal.SIGINT, status=0)
            return measured
        return measure

    figures = bench.compare({ALONE: rate, FLOOR: lambda: rate(hooks, hooks, "--sched"),
                             "trace": under("trace"), "watch": under("watch")},
                            rounds=11, cleans_up=False)
    kept = {variant: row[VALUE] / figures[ALONE][VALUE] for variant, row in figures.items()}
    bench.table([name, "a second", "kept"],
                [(variant, figures[variant][VALUE], part) for variant, part in kept.items()])
    bench.at_least(f"{name}, under trace / alone", kept["trace"], 0.97)
    bench.at_least(f"{name}, under watch / alone", kept["watch"], 0.99)


def run(bench: Bench) -> None:
    host, port = bench.host, free_port()
    redis = host.spawn("redis-server", "--port", port, "--bind", "127.0.0.1", "--save", "")
    host.wait_for_listener(port)
    for name, depth, requests in (("Redis", 1, 100_000), ("Redis, pipelines of 16", 16, 1_200_000)):
        compare(bench, name, redis.pid,
                ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "set", "-q", "-P", depth,
                 "-n", requests], r"([\d.]+) requests per second")
    with postgres(host, durable=True) as instance:
        pgbench: list[Argument] = [BIN / "pgbench", "-h", instance.folder, "-U", "nobody"]
        host.run(*pgbench, "-i", "-s", 4, "postgres")
        compare(bench, "pgbench", instance.server.pid,
                [*pgbench, "-c", 4, "-T", 2, "-n", "postgres"], r"tps = ([\d.]+)")

"""What tracing one process costs the context switches of all others."""

import re

from rig.machine import Argument, Machine
from rig.watching import Watcher

from .harness import VALUE, Bench
from .peers import ON_MEASURED_CPU

FLOOR = "empty BPF programs"


def pipe_switch_us(machine: Machine, loops: int, *launcher: Argument) -> float:
    output = machine.run(*launcher, *ON_MEASURED_CPU, "perf", "bench", "sched", "pipe", "-T", "-l",
                         loops).stdout
    return float(re.findall(r"([\d.]+) usecs/op", output)[0]) / 2


def run(bench: Bench) -> None:
    host = bench.host
    hooks = host.program("empty_hooks")

    def switch_ns(*launcher: Argument) -> float:
        return pipe_switch_us(host, 40_000, *launcher) * 1000

    def beside_trace() -> float:
        host.spawn_whylat("trace", "-p", host.spawn("sleep", 100).pid).wait_for("nothing to time")
        return switch_ns()

    def beside_watch() -> float:
        Watcher(host, "-p", host.spawn("sleep", 100).pid)
        return switch_ns()

    figures = bench.compare({"nothing attached": switch_ns,
                             FLOOR: lambda: switch_ns(hooks, hooks, "--sched"),
                             "trace": beside_trace,
                             f"{FLOOR} on the scheduler alone": lambda: switch_ns(hooks, "--sched"),
                             "watch": beside_watch}, rounds=15)
    bench.figure_table("ns for a write, a read and a switch", figures)
    for name, floor in (("trace", FLOOR), ("watch", f"{FLOOR} on the scheduler alone")):
        bench.at_most(f"an untraced switch beside {name} / {floor}",
                      figures[name][VALUE] / figures[floor][VALUE], 1.15)

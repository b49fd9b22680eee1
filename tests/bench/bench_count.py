"""The cost of a counted syscall."""

from rig.machine import Argument
from rig.preemptible import AS_IF_PREEMPTIBLE

from .harness import VALUE, Bench

CALLS = 2000
FLOOR = "empty programs on sys_enter and sys_exit"
CLOCK_FLOOR = "programs there that only read the clock"
TIMED = "whylat count --time"


def run(bench: Bench) -> None:
    host = bench.host
    subject = host.program("count_subject")

    def under(*wrapper: Argument) -> float:
        return float(host.run(*wrapper, "taskset", "-c", 1, subject, "time-calls", CALLS).stdout)

    figures = bench.compare({
        "nothing attached": under,
        FLOOR: lambda: under(host.program("empty_hooks")),
        CLOCK_FLOOR: lambda: under(host.program("empty_hooks"), "--clock"),
        "whylat count": lambda: under(host.binary, "count"),
        "the same, as on a preemptible Linux 7":
            lambda: under(*AS_IF_PREEMPTIBLE, host.binary, "count"),
        TIMED: lambda: under(host.binary, "count", "--time"),
    }, rounds=61)
    ratios = {name: row[VALUE] / figures[FLOOR][VALUE] for name, row in figures.items()}
    bench.table(["getppid", "ns", "ratio to the empty programs"],
                [(name, figures[name][VALUE], ratio) for name, ratio in ratios.items()])
    bench.at_most("a counted syscall / empty BPF programs", ratios["whylat count"], 1.10)
    bench.at_most("the same with --time / programs that only read the clock",
                  figures[TIMED][VALUE] / figures[CLOCK_FLOOR][VALUE], 1.10)

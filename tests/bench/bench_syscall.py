"""The cost of a traced system call, and the spans that one collector can take."""

import re
from typing import Callable, Mapping

from rig.machine import Argument, RigError

from .harness import VALUE, Bench, Figure
from .peers import MEASURED_CPU, ON_MEASURED_CPU, ON_OTHER_CPU, WITH_TRACEFS, start_bpftrace

SECONDS = 0.1
ROUNDS = 61
SUSTAINED_SECONDS = 4
FLOOR = "empty BPF programs"
CLOCK_FLOOR = "BPF programs that only read the clock"
WHYLAT = "whylat trace"
BPFTRACE = """
tracepoint:raw_syscalls:sys_enter /cpu == %d/ { @start[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /@start[tid]/ {
    @ns = hist(nsecs - @start[tid]); delete(@start[tid]);
}
""" % MEASURED_CPU


def loop(bench: Bench, *arguments: Argument) -> list[Argument]:
    return [*ON_MEASURED_CPU, bench.host.program("syscall_loop"), *arguments]


def parse(output: str) -> dict[str, float]:
    (line,) = re.findall(r"^calls (\d+) seconds (\S+) ns (\S+)$", output, re.M)
    return dict(zip(("calls", "seconds", "ns"), map(float, line)))


def under_whylat(bench: Bench, *arguments: Argument) -> Mapping[str, float]:
    run = bench.host.whylat("trace", "--json", "-", "--cpu", MEASURED_CPU, "--",
                            *loop(bench, *arguments))
    reading, lost = parse(run.stderr), run.json()["lost"]
    if lost["generated"] < reading["calls"]:
        raise RigError(f"{reading['calls']} calls made only {lost['generated']} spans")
    return {"ns a call": reading["ns"], "spans a second": lost["delivered"] / reading["seconds"],
            "lost": lost["events"]}


def compare_costs(bench: Bench) -> None:
    host = bench.host

    def alone(*launcher: Argument) -> float:
        return parse(host.run(*launcher, *loop(bench, SECONDS)).stdout)["ns"]

    def under_bpftrace() -> float:
        start_bpftrace(host, BPFTRACE)
        return alone()

    def show(variants: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, Figure]:
        figures = {name: row[VALUE] for name, row in bench.compare(
            {FLOOR: lambda: alone(host.program("empty_hooks")), **variants}, rounds).items()}
        bench.table(["getppid", "ns", "x floor"],
                    [(name, figure, figure / figures[FLOOR]) for name, figure in figures.items()])
        return figures

    traced = {WHYLAT: lambda: under_whylat(bench, SECONDS)["ns a call"]}
    figures = show({CLOCK_FLOOR: lambda: alone(host.program("empty_hooks"), "--clock"), **traced},
                   ROUNDS)
    bench.at_most(f"a traced syscall / {CLOCK_FLOOR}", figures[WHYLAT] / figures[CLOCK_FLOOR], 1.10)
    show({"nothing attached": alone, **traced, "bpftrace, into a histogram": under_bpftrace,
          "perf record": lambda: alone(*WITH_TRACEFS, *ON_OTHER_CPU, "perf", "record", "-qB", "-N",
                                       "--no-bpf-event", "-o", "/dev/null", "-e",
                                       "raw_syscalls:*")}, 7)


def run(bench: Bench) -> None:
    compare_costs(bench)
    figures = bench.compare({"flat out": lambda: under_whylat(bench, SUSTAINED_SECONDS)}, rounds=6)
    bench.figure_table(f"for {SUSTAINED_SECONDS} s", figures)
    bench.at_least("spans a second, one collector", figures["flat out"]["spans a second"], 1e6)
    bench.at_most("spans lost at that rate", max(figures["flat out"]["lost"].values), 0)

"""What `run` and `trace` cost the syscalls of a process that they do not trace."""

from typing import Callable

from rig.machine import Argument

from .bench_syscall import FLOOR, ROUNDS, SECONDS, loop, parse
from .harness import VALUE, Bench
from .peers import OTHER_CPU


def run(bench: Bench) -> None:
    host = bench.host

    def alone(*launcher: Argument) -> float:
        return parse(host.run(*launcher, *loop(bench, SECONDS)).stdout)["ns"]

    def beside_run(*flags: str) -> float:
        host.spawn_whylat("run", "--transport", "spin", "--cpu", OTHER_CPU,
                          *flags).wait_for("measuring")
        return alone()

    def beside_trace() -> float:
        host.spawn_whylat("trace", "--", "sh", "-c", "echo begun; exec sleep 100").wait_for("begun")
        return alone()

    def compare(what: str, base: Callable[[], float], variant: Callable[[], float],
                limit: float) -> None:
        figures = bench.compare({"without": base, "with": variant}, ROUNDS)
        bench.figure_table(f"getppid {what}, ns", figures)
        bench.at_most(f"another process's syscall {what}",
                      figures["with"][VALUE] / figures["without"][VALUE], limit)

    # The untraced loop keeps the other CPU just as busy. The limit is 1.00, to two digits.
    compare("beside run / beside run --no-trace", lambda: beside_run("--no-trace"), beside_run,
            1.005)
    compare(f"beside trace / {FLOOR}", lambda: alone(host.program("empty_hooks")), beside_trace,
            1.03)

"""What `watch` does to a program that makes nothing but syscalls."""

from rig.watching import Watcher

from .harness import VALUE, Bench

CALLS = 16_000  # spans two ticks, so even the fastest round holds all that watch adds


def run(bench: Bench) -> None:
    host = bench.host

    def alone() -> float:
        return float(host.run("taskset", "-c", 1, host.program("count_subject"), "time-fastest",
                              CALLS).stdout)

    def watched() -> float:
        Watcher(host, "--cpu", 1, "--rate", 5)
        return alone()

    # The second run alone shows what a ratio reads when nothing differs.
    figures = bench.compare({"alone": alone, "alone again": alone, "watched": watched}, rounds=21)
    ratios = {name: row[VALUE] / figures["alone"][VALUE] for name, row in figures.items()}
    bench.table(["getppid", "ns", "ratio"],
                [(name, figures[name][VALUE], ratio) for name, ratio in ratios.items()])
    bench.at_most("a syscall-bound program, watched / alone", ratios["watched"], 1.01)

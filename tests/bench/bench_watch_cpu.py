"""What `watch` takes of a busy CPU, with metrics and the flight recorder on."""

import statistics
import time
from collections import Counter
from pathlib import Path
from typing import Mapping

from rig.watching import Watcher

from .harness import Bench, Figure

MILLISECONDS = 3000
PHASE_NS = 50_000
LONGEST_TICK_NS = 100_000  # a longer gap is the hypervisor's, or another task's


def tick_cost(output: str) -> Mapping[str, float]:
    """The ticks are the gaps that recur at one phase of the tick's period."""
    period, *numbers = map(int, output.split())
    gaps = [(start % period, length) for start, length in zip(numbers[::2], numbers[1::2])]
    commonest = Counter(phase // PHASE_NS for phase, _ in gaps).most_common(1)[0][0] * PHASE_NS
    ticks = [length for phase, length in gaps
             if (phase - commonest + PHASE_NS) % period < 3 * PHASE_NS and length < LONGEST_TICK_NS]
    mean = statistics.fmean(ticks)
    return {"a tick, ns": mean, "ticks, % of the CPU": 100 * mean / period}


def cpu_ns(pid: int) -> int:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def run(bench: Bench) -> None:
    host = bench.host

    def spin() -> Mapping[str, float]:
        return tick_cost(host.run("taskset", "-c", 1, host.program("watch_subject"), "gaps",
                                  MILLISECONDS).stdout)

    def watched() -> Mapping[str, float]:
        watcher = Watcher(host, "--cpu", 1, "--rate", 5, "--flight-dir", "flight",
                          "--flight-above", "1s")
        time.sleep(1)  # until its rounds have slowed to their usual pace
        began_ns, used_ns = time.monotonic_ns(), cpu_ns(watcher.process.pid)
        ticks = spin()
        watcher.scrape()
        share = (cpu_ns(watcher.process.pid) - used_ns) / (time.monotonic_ns() - began_ns)
        return {**ticks, "collector, % of a CPU": 100 * share}

    figures = bench.compare({"alone": lambda: {**spin(), "collector, % of a CPU": 0},
                             "watched": watched}, rounds=5)
    bench.figure_table("a spinning thread", figures)
    # The longer ticks hold the BPF programs' run time, and the tracepoints' own cost too.
    in_kernel = figures["watched"]["ticks, % of the CPU"] - figures["alone"]["ticks, % of the CPU"]
    collector = figures["watched"]["collector, % of a CPU"]
    total = Figure([sum(parts) for parts in zip(in_kernel.values, collector.values)])
    bench.at_most("watch, % of a busy CPU, in the kernel and the collector", total, 0.25)

"""What `watch` takes of a busy CPU, with metrics and the flight recorder on."""

import statistics
import time
from collections import Counter
from pathlib import Path
from typing import Mapping

from rig.watching import Watcher

from .harness import Bench, Figure

# Short rounds, since what a tick costs a virtual machine changes within seconds.
ROUND_MS = 300
COLLECTOR_MS = 6000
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

    def spin(milliseconds: int = ROUND_MS) -> Mapping[str, float]:
        return tick_cost(host.run("taskset", "-c", 1, host.program("watch_subject"), "gaps",
                                  milliseconds).stdout)

    def start_watch() -> Watcher:
        return Watcher(host, "--cpu", 1, "--rate", 5, "--flight-dir", "flight",
                       "--flight-above", "1s")

    def watched() -> Mapping[str, float]:
        start_watch()
        return spin()

    figures = bench.compare({"alone": spin, "watched": watched}, rounds=21)
    bench.figure_table("a spinning thread", figures)
    # The longer ticks hold the BPF programs' run time, and the tracepoints' own cost too.
    in_kernel = figures["watched"]["ticks, % of the CPU"] - figures["alone"]["ticks, % of the CPU"]

    watcher = start_watch()
    time.sleep(1)  # until its rounds have slowed to their usual pace
    began_ns, used_ns = time.monotonic_ns(), cpu_ns(watcher.process.pid)
    spin(COLLECTOR_MS)
    watcher.scrape()
    collector = 100 * (cpu_ns(watcher.process.pid) - used_ns) / (time.monotonic_ns() - began_ns)
    bench.table(["% of a CPU", "in the kernel", "the collector"], [("watch", in_kernel, collector)])
    bench.at_most("watch, % of a busy CPU, in the kernel and the collector",
                  Figure([share + collector for share in in_kernel.values]), 0.25)

"""Holds the spin loop's verdicts against the kernel's osnoise tracer, in the PREEMPT_RT guest."""

import bisect
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from rig.guest import Guest
from rig.machine import Document
from rig.verdicts import blamed_ns

from .injections import Injected, Injector
from .loops import Run
from .stage import LOOP_CPU, MS, US, Stage

TRACING = "/sys/kernel/tracing"
THRESHOLD_NS = 20 * US
HOG = Injector("hog", name="hog", length=2 * MS)
PERIOD_NS = 130 * MS
# whylat's kinds for each class of osnoise.
KINDS = {"irq": {"timer", "ipi", "irq"}, "softirq": {"softirq"}, "thread": {"preempt", "softirq"}}
_EVENT = re.compile(r" (\d+\.\d+): (irq_noise|softirq_noise|thread_noise|sample_threshold): +"
                    r"(?:(\S.*):\d+ )?start \S+ duration (\d+) ns")


class Noise(NamedTuple):
    end_ns: int
    kind: str  # a key of KINDS, or "sample_threshold" for a gap in osnoise's own loop
    name: str
    ns: int


@dataclass
class Comparison:
    events: Counter[str] = field(default_factory=Counter)  # of osnoise, by class
    in_outliers: Counter[str] = field(default_factory=Counter)
    named: Counter[str] = field(default_factory=Counter)
    whylat_share: float = 0  # of its outliers' excess, without stalls
    stall_share: float = 0
    osnoise_share: float = 0  # of the same excess
    osnoise_own_share: float = 0  # of the gaps in osnoise's own loop


def _start_tracer(guest: Guest, own_loop: bool) -> None:
    guest.sh(f"""cd {TRACING}
        echo mono >trace_clock; echo 16384 >buffer_size_kb; echo 1 >events/osnoise/enable
        echo {LOOP_CPU} >osnoise/cpus; echo {THRESHOLD_NS // US} >tracing_thresh
        echo {"" if own_loop else "NO_"}OSNOISE_WORKLOAD >osnoise/options
        echo osnoise >current_tracer; echo 1 >tracing_on""")


def _stop_tracer(guest: Guest) -> list[Noise]:
    trace = guest.sh(f"""cd {TRACING}
        echo 0 >tracing_on; cat per_cpu/cpu{LOOP_CPU}/trace
        echo nop >current_tracer; echo 0 >events/osnoise/enable""").stdout
    return [Noise(round(float(end) * 1e9), kind.removesuffix("_noise"), name, int(ns))
            for end, kind, name, ns in _EVENT.findall(trace)]


def _is_named(noise: Noise, outlier: Document) -> bool:
    if noise.name.startswith("irq/"):  # whylat names a threaded handler as its device's interrupt.
        return any(cause["kind"] == "irq" for cause in outlier["causes"])
    return any(cause["kind"] in KINDS[noise.kind] and
               (cause["kind"] != "preempt" or cause["name"] == noise.name)
               for cause in outlier["causes"])


def _compare_events(noises: list[Noise], result: Document) -> Comparison:
    outliers = sorted(result["outliers"], key=lambda outlier: int(outlier["start_ns"]))
    starts = [outlier["start_ns"] for outlier in outliers]
    comparison = Comparison()
    traced_ns = 0
    for noise in noises:
        if noise.name == "whylat-loop" or not starts[0] < noise.end_ns < starts[-1]:
            continue
        comparison.events[noise.kind] += 1
        outlier = outliers[bisect.bisect(starts, noise.end_ns) - 1]
        if noise.end_ns <= outlier["start_ns"] + outlier["duration_ns"]:
            comparison.in_outliers[noise.kind] += 1
            comparison.named[noise.kind] += _is_named(noise, outlier)
            traced_ns += noise.ns
    comparison.stall_share = blamed_ns(result, kind="stall") / result["excess_ns"]
    comparison.whylat_share = blamed_ns(result) / result["excess_ns"] - comparison.stall_share
    comparison.osnoise_share = traced_ns / result["excess_ns"]
    return comparison


def _own_share(guest: Guest, count: int) -> float:
    _start_tracer(guest, own_loop=True)
    guest.run(guest.program("inject"), "hog", f"cpu={LOOP_CPU}", f"count={count}",
              f"period={PERIOD_NS}", f"length={HOG.settings['length']}")
    noises = _stop_tracer(guest)
    gaps = [noise for noise in noises if noise.kind == "sample_threshold"]
    explained_ns = sum(noise.ns for gap in gaps for noise in noises if noise.kind in KINDS
                       and gap.end_ns - gap.ns <= noise.end_ns <= gap.end_ns)
    return explained_ns / sum(gap.ns for gap in gaps)


def compare(stage: Stage, count: int) -> Comparison:
    """Both watch the same spin loop, which a FIFO task disturbs `count` times."""
    guest = stage.guest()
    stage.prepare("osnoise")
    _start_tracer(guest, own_loop=False)
    _, document = Injected(Run("spin", THRESHOLD_NS), HOG)(stage, count, PERIOD_NS)
    comparison = _compare_events(_stop_tracer(guest), document["results"][0])
    comparison.osnoise_own_share = _own_share(guest, count)
    return comparison

"""The timer loop beside cyclictest and rtla timerlat, in the PREEMPT_RT guest."""

import re
import shutil
import statistics
from dataclasses import dataclass
from typing import Callable

from rig import cyclictest, debian
from rig.guest import Guest
from rig.machine import Argument

from .injections import Injected
from .loops import Run
from .scenarios import Scenario, by_hog, hog
from .stage import LOOP_CPU, MS, US, Stage

LOOPS = 500
PERIOD_US = 2000
ROUNDS = 7
PRIORITY = 40  # below the injector's
HOG_NS = 20 * MS
THRESHOLD_NS = 10 * MS


@dataclass
class Comparison:
    medians_ns: dict[str, list[float]]  # by tool, round by round
    explained: int
    shown_by_rtla: int


def _whylat(guest: Guest, *flags: str) -> float:
    document = guest.run("chrt", "--fifo", PRIORITY, guest.binary, "run", "--transport", "timer",
                         "--cpu", LOOP_CPU, "--interval", f"{PERIOD_US}us", "-n", LOOPS,
                         "--json", "-", *flags).json()
    return float(document["results"][0]["latency"]["p50"])


def _timerlat(guest: Guest) -> list[Argument]:
    """Debian 12's rtla lacks the automatic mode."""
    root = shutil.copytree(debian.unpacked("trixie", "rtla", "libtracefs1", "libtraceevent1"),
                           guest.directory / "rtla", symlinks=True)
    *loader, programs = debian.launcher(root)
    return [*loader, f"{programs}rtla", "timerlat"]


def _rtla(guest: Guest, timerlat: list[Argument]) -> float:
    text = guest.run(*timerlat, "hist", "-c", LOOP_CPU, "-P", f"f:{PRIORITY}", "-p", PERIOD_US,
                     "-d", "1s", "-k", "-E", 4000, "--no-irq", "--no-summary").stdout
    return US * statistics.median(int(us) for us, count in re.findall(r"^(\d+) +(\d+)", text, re.M)
                                  for _ in range(int(count)))


def _spikes_that_rtla_explains(guest: Guest, timerlat: list[Argument]) -> int:
    """Its automatic mode analyses the first spike, and stops."""
    guest.spawn(guest.program("inject"), "hog", "name=hog", f"cpu={LOOP_CPU}", "priority=99",
                f"period={10 * HOG_NS}", f"length={HOG_NS}")
    text = guest.run(*timerlat, "top", "-q", "-c", LOOP_CPU, "-P",
                     f"f:{PRIORITY}", "-d", "10s", "-a", THRESHOLD_NS // US, status=None).stdout
    return len(re.findall(r"^\s+hog:\d+\s", text, re.M))


def compare(stage: Stage, count: int) -> Comparison:
    guest = stage.guest()
    timerlat = _timerlat(guest)
    tools: dict[str, Callable[[], float]] = {
        "cyclictest": lambda: cyclictest.median_ns(guest, LOOP_CPU, PRIORITY, PERIOD_US, LOOPS),
        "rtla timerlat": lambda: _rtla(guest, timerlat),
        "whylat --no-trace": lambda: _whylat(guest, "--no-trace"),
        "whylat": lambda: _whylat(guest)}
    rounds = [[measure() for measure in tools.values()] for _ in range(ROUNDS)]
    loop = Run("timer", THRESHOLD_NS, ("--interval", f"{PERIOD_US}us"))
    scenario = Scenario("timerlat", "6.12-rt", Injected(loop, hog(HOG_NS)), by_hog())
    score = scenario.play(stage, count)
    return Comparison({name: list(medians) for name, medians in zip(tools, zip(*rounds))},
                      score.right + score.swamped_but_right,
                      _spikes_that_rtla_explains(guest, timerlat))

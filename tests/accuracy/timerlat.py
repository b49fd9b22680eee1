"""The spikes that the timer loop and rtla timerlat explain, in the PREEMPT_RT guest."""

import re

from rig import rtla
from rig.guest import Guest

from .injections import Injected
from .loops import Run
from .scenarios import Scenario, by_hog, hog
from .stage import LOOP_CPU, MS, US, Stage

PRIORITY = 40  # below the injector's
HOG_NS = 20 * MS
THRESHOLD_NS = 10 * MS


def explained_by_rtla(guest: Guest) -> int:
    """Its automatic mode analyses the first spike, and stops."""
    timerlat = rtla.timerlat(guest)
    guest.spawn(guest.program("inject"), "hog", "name=hog", f"cpu={LOOP_CPU}", "priority=99",
                f"period={10 * HOG_NS}", f"length={HOG_NS}")
    text = guest.run(*timerlat, "top", "-q", "-c", LOOP_CPU, "-P",
                     f"f:{PRIORITY}", "-d", "10s", "-a", THRESHOLD_NS // US, status=None).stdout
    return len(re.findall(r"^\s+hog:\d+\s", text, re.M))


def explained_by_whylat(stage: Stage, count: int) -> int:
    loop = Run("timer", THRESHOLD_NS, ("--interval", "2ms"))
    scenario = Scenario("timerlat", "6.12-rt", Injected(loop, hog(HOG_NS)), by_hog())
    score = scenario.play(stage, count)
    return score.right + score.swamped_but_right

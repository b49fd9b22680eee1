"""MPI jobs with a trouble planted on one rank: is that rank named, with that cause?"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Optional

from rig.jobs import Launcher
from rig.machine import Argument, Document, Machine

from .scoring import Culprit, Expected, Score, Spike
from .stage import Window, parse_windows

EXPECTED = {
    "compute": Expected("code", "slow_step"),
    "decoy": Expected("code", "slow_step"),
    "sleep": Expected("blocked", ".*nanosleep"),
    "fault": Expected("fault"),
    "hog": Expected("preempt", "hog"),
}
DECOY = Expected("preempt", "hog", side=".*")


def spike_of(window: Window, document: Document, rank: Optional[int]) -> Spike:
    """All that the job waited around a window. Only the troubled rank's side is "local"."""
    blame: Counter[Culprit] = Counter()
    excess_ns = longest_ns = 0
    for outlier in (outlier for result in document["results"] for outlier in result["outliers"]):
        span = Window(outlier["start_ns"], outlier["start_ns"] + outlier["duration_ns"])
        if 2 * span.overlap(window) < min(span.length, window.length):
            continue
        excess_ns += outlier["excess_ns"]
        longest_ns = max(longest_ns, span.length)
        for cause in outlier["causes"]:
            side = "local" if cause["rank"] == rank else f"rank {cause['rank']}"
            blame[Culprit.of(cause | {"side": side})] += cause["ns"]
    return Spike(window, excess_ns, longest_ns, blame)


def score_windows(windows: list[Window], document: Document, rank: int, trouble: str) -> Score:
    score = Score()
    for window in windows:
        spike = spike_of(window, document, rank)
        score.add_cause(spike, EXPECTED[trouble], timed=False)
        if trouble == "decoy":
            score.add_decoy(spike, DECOY, 0.05)
    return score


@dataclass(frozen=True)
class JobScenario:
    pattern: str
    trouble: str
    family: str = "openmpi"
    ranks: int = 2
    length_us: int = 10_000
    work_us: int = 100

    @property
    def name(self) -> str:
        tight = "" if self.work_us else "-tight"
        return (f"mpi-{self.pattern}-{self.trouble}-{self.length_us}us{tight}-{self.ranks}-"
                f"{self.family}")

    def arguments(self, count: int, every: int) -> list[Argument]:
        return [self.pattern, self.trouble, self.ranks - 1, count * every, every, self.length_us,
                self.work_us]

    def play(self, machine: Machine, count: int) -> Score:
        launcher = Launcher(machine, self.family, self.ranks)
        every = 30 if self.ranks > 2 else 100 if self.work_us else 20_000
        document, result = launcher.trace([launcher.program(), *self.arguments(count, every)])
        windows = parse_windows(result.stderr + result.stdout)
        assert len(windows) == count and re.search("^step ", result.stdout, re.M), result.stderr
        return score_windows(windows, document, self.ranks - 1, self.trouble)


# Four ranks share this host's CPUs, and take milliseconds from each other.
JOB_SCENARIOS = {scenario.name: scenario for scenario in (
    *(JobScenario("allreduce", trouble) for trouble in EXPECTED),
    JobScenario("allreduce", "hog", "mpich", length_us=2000, work_us=0),
    JobScenario("allreduce", "hog", length_us=300),
    JobScenario("iallreduce", "decoy", "mpich"),
    JobScenario("rooted", "compute"),
    JobScenario("ring", "decoy", "mpich"),
    JobScenario("ring", "hog", length_us=2000, work_us=0),
    JobScenario("polled", "decoy"),
    JobScenario("tags", "sleep", "mpich"),
    JobScenario("halo", "hog"),
    JobScenario("token", "compute", "mpich"),
    JobScenario("persistent", "sleep", "mpich"),
    *(JobScenario(pattern, "sleep", ranks=4, length_us=40_000)
      for pattern in ("grid", "halo", "token", "rooted")),
)}

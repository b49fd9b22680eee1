"""Compares verdicts with the true windows of what was injected."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from rig.machine import Document

from .stage import Window


class Culprit(NamedTuple):
    kind: str
    name: str
    side: str
    source: str
    detail: str
    root: str  # the chain's threads, and the root's kind, name, detail and source

    @staticmethod
    def of(cause: Document) -> "Culprit":
        own = [cause.get(key) or "" for key in Culprit._fields[:-1]]
        if "root" not in cause:
            return Culprit._make([*own, ""])
        root = [cause["root"][key] for key in ("kind", "name", "detail", "source")]
        threads = [hop["comm"] or "?" for hop in cause["chain"][1:]]
        return Culprit._make([*own, " > ".join([*threads, " ".join(filter(None, root))])])

    def __str__(self) -> str:
        return " ".join(filter(None, (self.side, self.kind, self.name, self.detail))) + (
            f" > {self.root}" if self.root else f" from {self.source}" if self.source else "")


class Expected(NamedTuple):
    """Regular expressions for the fields of a culprit."""

    kind: str = ".*"
    name: str = ".*"
    side: str = "local"
    source: str = ".*"
    detail: str = ".*"
    root: str = ".*"

    def matches(self, culprit: Culprit) -> bool:
        return all(re.fullmatch(pattern, text) for pattern, text in zip(self, culprit))


@dataclass(frozen=True)
class Spike:
    """An injected window, and what whylat says about the outliers that coincide with it."""

    window: Window
    excess_ns: int
    longest_ns: int  # the part of that in the thread that had the most
    blame: Counter[Culprit]

    @property
    def unexplained_ns(self) -> int:
        return self.excess_ns - sum(self.blame.values())

    @property
    def top(self) -> Optional[Culprit]:
        return self.blame.most_common(1)[0][0] if self.blame else None

    @property
    def swamped(self) -> bool:
        """Something other than the injection took most of the time, so the truth is unknown."""
        return self.longest_ns > 2 * self.window.length

    def blamed_ns(self, expected: Expected) -> int:
        return sum(ns for culprit, ns in self.blame.items() if expected.matches(culprit))

    def __str__(self) -> str:
        causes = "".join(f"; {culprit} {ns / 1e3:.0f}" for culprit, ns in self.blame.most_common(4))
        return (f"at {self.window.start}: injected {self.window.length / 1e3:.0f} us, "
                f"excess {self.excess_ns / 1e3:.0f}{causes}")


def find_spikes(windows: list[Window], document: Document) -> list[Spike]:
    outliers = [(Window(outlier["start_ns"], outlier["start_ns"] + outlier["duration_ns"]), outlier)
                for result in document["results"] for outlier in result["outliers"]]
    pauses = [Window(pause["start_ns"], pause["end_ns"])
              for result in document["results"] for pause in result["pauses"]]
    spikes = []
    for window in windows:
        if any(pause.overlap(window) > 0 for pause in pauses):
            continue  # The loop was not being timed.
        hit = [outlier for span, outlier in outliers
               if 2 * span.overlap(window) >= min(span.length, window.length)]
        blame: Counter[Culprit] = Counter()
        for cause in (cause for outlier in hit for cause in outlier["causes"]):
            blame[Culprit.of(cause)] += cause["ns"]
        by_thread: Counter[int] = Counter()
        for outlier in hit:
            by_thread[outlier["tid"]] += outlier["excess_ns"]
        spikes.append(Spike(window, sum(by_thread.values()), max(by_thread.values(), default=0),
                            +blame))
    return spikes


@dataclass
class Score:
    right: int = 0
    wrong: list[Spike] = field(default_factory=list)
    swamped: int = 0
    swamped_but_right: int = 0
    time_errors: list[float] = field(default_factory=list)  # blamed / true - 1
    excess_ns: int = 0
    unexplained_ns: int = 0
    decoys: int = 0
    fooled: list[Spike] = field(default_factory=list)

    @property
    def judged(self) -> int:
        return self.right + len(self.wrong)

    @property
    def median_time_error(self) -> float:
        return statistics.median(abs(error) for error in self.time_errors)

    def add_cause(self, spike: Spike, expected: Expected, timed: bool) -> None:
        is_right = spike.top is not None and expected.matches(spike.top)
        if spike.swamped:
            self.swamped += 1
            self.swamped_but_right += is_right
            return
        self.excess_ns += spike.excess_ns
        self.unexplained_ns += spike.unexplained_ns
        if is_right:
            self.right += 1
        else:
            self.wrong.append(spike)
        if timed:
            self.time_errors.append(spike.blamed_ns(expected) / spike.window.length - 1)

    def add_decoy(self, spike: Spike, decoy: Expected, tolerated_share: float) -> None:
        self.decoys += 1
        if spike.blamed_ns(decoy) > tolerated_share * spike.excess_ns:
            self.fooled.append(spike)

    def __add__(self, other: "Score") -> "Score":
        return Score(**{name: value + getattr(other, name) for name, value in vars(self).items()})

"""Recordings of runs that never happened, so that every figure in their reports is known."""

from collections import Counter
from dataclasses import dataclass
from typing import Optional

from recording_format import KINDS, latency_fields, write_events

US, MS, SECOND = 10**3, 10**6, 10**9
ORIGIN = 1000 * SECOND
REFERENCE_EVERY = 10 * MS
SLOW, REFERENCE = 1, 2
PING_PONG, SPIN = 0, 2
VERBS, PEER_REPORTS = 1, 16
LOCAL, REMOTE = 0, 1


@dataclass(frozen=True)
class Spike:
    """Lengthens the iteration that starts `at` into the run by `ns`. No kind leaves no trace."""

    at: int
    ns: int
    kind: Optional[str] = "irq"
    name: str = "eth0"
    side: int = LOCAL
    detail: Optional[str] = None


def periodic(period, ns, seconds=2, phase=MS, **details):
    return [Spike(at, ns, **details) for at in range(phase, seconds * SECOND, period)]


@dataclass
class Run:
    """With a peer it is a ping-pong, and the peer's clock is `ahead` and gains `ppm`."""

    spikes: list
    host: str = "node1"
    peer: Optional[str] = None
    seconds: int = 2
    median: int = 200  # below 256 ns the histogram is exact
    threshold: int = 5 * US
    ahead: int = 77 * SECOND
    ppm: int = 0
    traced: bool = True
    name: Optional[str] = None
    facts: Optional[dict] = None
    verbs: bool = False

    def index(self, at):
        return at // self.median

    def on_clock(self, side, at):
        return ORIGIN + at + side * (self.ahead + at * self.ppm // 10**6)

    def opening(self):
        for side, host in enumerate([self.host, self.peer] if self.peer else [self.host]):
            facts = {"command": "run", "hostname": host, **(self.facts or {})}
            if self.traced:
                facts |= {"traced": "yes", "sources": "irq,sched,fault,syscall"}
            for key, value in facts.items():
                yield dict(type="fact", side=side, key=key, value=value)
        yield dict(type="series", name=self.name, threshold=self.threshold, median=self.median,
                   gap_floor=US, shape=PING_PONG if self.peer else SPIN,
                   flags=(PEER_REPORTS if self.peer else 0) | VERBS * self.verbs)

    def iteration(self, at, spike):
        """A spike strikes its end just as the message arrives there."""
        ns, side = (spike.ns, spike.side) if spike else (0, LOCAL)
        hit = at + (self.median // 2 if side == REMOTE else self.median)
        common = dict(type="iteration", index=self.index(at), flags=SLOW if spike else REFERENCE)
        if spike and spike.kind:
            extent = dict(side=side, start=self.on_clock(side, hit), tid=10 + side,
                          end=self.on_clock(side, hit + ns))
            yield dict(type="span", kind=KINDS.index(spike.kind), name=spike.name, cpu=3 + side,
                       detail=spike.detail, **extent)
            yield dict(type="gap", **extent)
        yield dict(start=ORIGIN + at, middle=ORIGIN + at, end=ORIGIN + at + self.median + ns,
                   tid=10, cpu=3, **common)
        if self.peer:
            seen = self.on_clock(REMOTE, at + self.median // 2 + side * ns)
            yield dict(side=REMOTE, start=self.on_clock(REMOTE, at - self.median // 2), middle=seen,
                       end=seen, tid=11, cpu=4, **common)

    def second(self, number):
        start, end = number * SECOND, (number + 1) * SECOND
        moments = dict.fromkeys([*range(start, end, REFERENCE_EVERY), end - self.median])
        moments |= {spike.at: spike for spike in self.spikes if start <= spike.at < end}
        for at in sorted(moments):
            yield from self.iteration(at, moments[at])
        durations = Counter(self.median + spike.ns for spike in self.spikes if spike.at < end)
        durations[self.median] = self.index(end) - durations.total()
        yield dict(type="latency", time=ORIGIN + end, **latency_fields(durations))
        for side in range(2 if self.peer else 1):
            yield dict(type="sync", side=side, next_index=self.index(end) + 2 * side)

    def write(self, path):
        return write_events(path, [[*(() if number else self.opening()), *self.second(number)]
                                   for number in range(self.seconds)])

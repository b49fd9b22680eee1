"""Measures both error rates of `whylat diff` on real recordings, and fails if a target is missed.

A round records four runs: plain, with a planted culprit, plain, and with the culprit again. That
gives two pairs of unchanged set-ups, one pair in which the culprit comes and one in which it goes.
Rounds stay in the folder, so each call adds to the sample, and `--time 0` only scores it.
"""

import argparse
import itertools
import json
import math
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

from rig.host import Host
from rig.machine import Argument, Document, Process, RigError
from rig.paths import BUILD

from .stage import LOOP_CPU, MS, OTHER_CPU, US, favour

FALSE_TARGET = 0.05
FOUND_TARGET = 0.95
CULPRIT = "planted"
LOOPS = ("spin", "shm", "marks")


class Plant(NamedTuple):
    """A task that takes the loop's CPU `rate` times for each second of the run."""

    rate: int
    length_ns: int
    part: float  # of the run, into which all of them fall


PLANTS = {
    "steady": Plant(50, 200 * US, 0.9),
    "burst": Plant(15, 900 * US, 0.25),
    "short-burst": Plant(30, 500 * US, 0.06),
    "rare": Plant(6, 5 * MS, 0.8),
}


def _start(host: Host, path: Path, loop: str, seconds: float) -> tuple[Process, str]:
    """Also gives the words with which it says that it is measuring."""
    output: list[Argument] = ["--record", path, "--overwrite"]
    if loop == "marks":
        return host.spawn_whylat("trace", *output, "--", host.program("troubled_loop"), "none", 1,
                                 round(seconds * 1e9), 0), "looping"
    peer = ["--peer-cpu", str(OTHER_CPU)] if loop == "shm" else []
    return host.spawn_whylat("run", "--transport", loop, "-D", f"{seconds}s", "--cpu", LOOP_CPU,
                             *peer, *output), "measuring"


def _record(host: Host, path: Path, loop: str, seconds: float, plant: Optional[Plant]) -> None:
    run, started = _start(host, path, loop, seconds)
    favour(run)
    if plant:
        count = round(plant.rate * seconds)
        run.wait_for(started)
        injector = host.spawn(host.program("inject"), "hog", f"cpu={LOOP_CPU}", f"name={CULPRIT}",
                              f"count={count}", f"length={plant.length_ns}",
                              f"period={round(plant.part * seconds * 1e9 / count)}")
    run.wait(timeout=30 + seconds)
    if plant:
        injector.wait()


def _record_rounds(host: Host, seconds: float, budget: float) -> None:
    kinds = list(itertools.product(PLANTS, LOOPS))
    deadline, longest = time.monotonic() + budget, 4 * seconds
    while (start := time.monotonic()) + longest < deadline:
        number = len(list(host.directory.glob("*.round")))
        plant, loop = kinds[number % len(kinds)]
        folder = host.directory / "unfinished"
        folder.mkdir(exist_ok=True)
        for name in ("plain1", "planted1", "plain2", "planted2"):
            _record(host, folder / f"{name}.wlr", loop, seconds,
                    PLANTS[plant] if name.startswith(CULPRIT) else None)
        folder.rename(host.directory / f"{number:04}_{loop}_{plant}.round")
        longest = max(longest, time.monotonic() - start)


@dataclass
class Rate:
    hits: int = 0
    trials: int = 0

    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        z = 1.96
        middle = self.hits + z * z / 2
        half = z * math.sqrt(self.hits * (1 - self.hits / self.trials) + z * z / 4)
        return (max(middle - half, 0) / (self.trials + z * z),
                (middle + half) / (self.trials + z * z))

    def __str__(self) -> str:
        low, high = self.interval()
        return (f"{self.hits} / {self.trials} = {self.hits / self.trials:.1%} "
                f"({low:.1%} to {high:.1%})")


@dataclass
class Tally:
    false: Rate = field(default_factory=Rate)
    found: Rate = field(default_factory=Rate)


def _changes(host: Host, folder: Path, before: str, after: str) -> Iterator[tuple[str, Document]]:
    document = json.loads(host.whylat("diff", folder / f"{before}.wlr", folder / f"{after}.wlr",
                                      "--json", "-").stdout)
    (result,) = document["results"]
    rows = [*result["figures"].items(),
            *((f"{cause['kind']} {cause['name']}", cause) for cause in result["causes"])]
    yield from ((name, row) for name, row in rows if row["change"] != "noise")
    yield from ((setting["key"], setting) for setting in document["setup"])


def _score_round(host: Host, folder: Path, tallies: list[Tally]) -> None:
    for pair in (("plain1", "plain2"), ("planted1", "planted2")):
        changes = [name for name, _ in _changes(host, folder, *pair)]
        if changes:
            print(f"{folder.name} {pair}: false: {', '.join(changes)}", file=sys.stderr)
        for tally in tallies:
            tally.false.trials += 1
            tally.false.hits += bool(changes)
    for before, after, change in (("plain1", "planted1", "higher"),
                                  ("planted2", "plain2", "lower")):
        found = any(name == f"preempt {CULPRIT}" and row["change"] == change
                    for name, row in _changes(host, folder, before, after))
        if not found:
            print(f"{folder.name} {before, after}: missed", file=sys.stderr)
        for tally in tallies:
            tally.found.trials += 1
            tally.found.hits += found


def _verdict(met: bool, missed: bool) -> str:
    return "met" if met else "missed" if missed else "unresolved: run this again for more rounds"


def _report(tallies: dict[str, Tally]) -> bool:
    """A target is met or missed only if the whole interval says so."""
    print("| runs | unchanged set-ups with a false change | planted culprits found |")
    print("|---|---|---|")
    for name, tally in tallies.items():
        if tally.false.trials:
            print(f"| {name} | {tally.false} | {tally.found} |")
    false, found = tallies["all"].false.interval(), tallies["all"].found.interval()
    verdicts = [_verdict(false[1] <= FALSE_TARGET, false[0] > FALSE_TARGET),
                _verdict(found[0] >= FOUND_TARGET, found[1] < FOUND_TARGET)]
    print(f"\nAt most {FALSE_TARGET:.0%} false: {verdicts[0]}")
    print(f"At least {FOUND_TARGET:.0%} found: {verdicts[1]}")
    return "missed" not in verdicts


def main() -> int:
    parser = argparse.ArgumentParser(prog="make diff-accuracy FLAGS=", description=__doc__)
    parser.add_argument("--folder", type=Path, default=BUILD / "diff-accuracy")
    parser.add_argument("--time", type=float, default=100, help="seconds to spend recording")
    parser.add_argument("--seconds", type=float, default=1, help="the length of a run")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    host = Host(options.folder.resolve())
    tallies = {name: Tally() for name in (*LOOPS, *PLANTS, "all")}
    try:
        _record_rounds(host, options.seconds, options.time)
        for folder in sorted(host.directory.glob("*.round")):
            _, loop, plant = folder.stem.split("_")
            _score_round(host, folder, [tallies[loop], tallies[plant], tallies["all"]])
    finally:
        host.clean_up()
    if not tallies["all"].false.trials:
        parser.error(f"{options.folder} holds no round; give more --time")
    return 0 if _report(tallies) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RigError as error:
        sys.exit(f"diff-accuracy: {error}")

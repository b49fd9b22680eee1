"""Plays scenarios, prints their scores as Markdown, and fails if a target is missed."""

import argparse
import dataclasses
import fnmatch
import sys
import tempfile
from pathlib import Path
from typing import Callable

from rig.host import Host
from rig.machine import RigError
from rig.specs import SPECS
from rig.verdicts import blamed_ns

from . import osnoise, racks, timerlat
from .clusters import CLUSTERS
from .jobs import JOB_SCENARIOS
from .scenarios import DECOY_TARGET, RIGHT_TARGETS, SCENARIOS, TIME_ERROR_TARGET, Scenario, group_of
from .scoring import Score
from .stage import LOOP_CPU, OTHER_CPU, open_stage

SPIKE_UNEXPLAINED_TARGET = 0.10
UNEXPLAINED_TARGET = 0.05


def _print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _print_heading(*cells: str) -> None:
    print()
    _print_row(*cells)
    print("|---" * len(cells) + "|")


def _print_score(name: str, score: Score) -> None:
    _print_row(name, f"{score.right} / {score.judged}" if score.judged else "",
               f"{score.swamped} ({score.swamped_but_right})" if score.swamped else "",
               f"{score.median_time_error:.1%}" if score.time_errors else "",
               f"{score.unexplained_ns / score.excess_ns:.1%}" if score.excess_ns else "",
               f"{len(score.fooled)} / {score.decoys}" if score.decoys else "")


def _play(scenarios: list[Scenario], folder: Path,
          options: argparse.Namespace) -> dict[str, Score]:
    totals: dict[str, Score] = {}
    if options.on:
        scenarios = [dataclasses.replace(scenario, place=options.on)
                     if scenario.place in SPECS else scenario for scenario in scenarios]
    _print_heading("scenario", "top cause right", "swamped (right anyway)", "median time error",
                   "unexplained", "decoys blamed")
    for place in dict.fromkeys(scenario.place for scenario in scenarios):
        with open_stage(place, folder) as stage:
            stage.records = options.keep is not None
            for scenario in (scenario for scenario in scenarios if scenario.place == place):
                score = scenario.play(stage, options.count)
                _print_score(scenario.name, score)
                for spike in (score.wrong + score.fooled)[:options.show]:
                    print(f"    {spike}", file=sys.stderr)
                group = group_of(scenario)
                totals[group] = totals.get(group, Score()) + score
    for group, score in totals.items():
        _print_score(f"**{group}**", score)
    return totals


def _play_jobs(names: list[str], folder: Path, options: argparse.Namespace) -> Score:
    total = Score()
    _print_heading("MPI job", "rank and cause right", "swamped (right anyway)", "", "unexplained",
                   "decoys blamed")
    for name in names:
        count = options.count or 40
        score = (CLUSTERS[name](folder, count) if name in CLUSTERS
                 else JOB_SCENARIOS[name].play(Host(folder), count))
        _print_score(name, score)
        for spike in (score.wrong + score.fooled)[:options.show]:
            print(f"    {spike}", file=sys.stderr)
        total += score
    _print_score("**jobs**", total)
    return total


def _missed_targets(group: str, score: Score) -> list[str]:
    missed = []
    if score.right < RIGHT_TARGETS[group] * score.judged:
        missed.append(f"{group}: the top cause is right for under {RIGHT_TARGETS[group]:.0%}")
    if score.swamped > score.judged:
        missed.append(f"{group}: most spikes were swamped, so this host is too busy to judge")
    if score.time_errors and score.median_time_error > TIME_ERROR_TARGET:
        missed.append(f"{group}: the median time error is over {TIME_ERROR_TARGET:.0%}")
    if score.unexplained_ns > SPIKE_UNEXPLAINED_TARGET * score.excess_ns:
        missed.append(f"{group}: over {SPIKE_UNEXPLAINED_TARGET:.0%} of the time is unexplained")
    if score.decoys and len(score.fooled) >= DECOY_TARGET * score.decoys:
        missed.append(f"{group}: {DECOY_TARGET:.0%} or more of the decoys are blamed")
    return missed


def _undisturbed(folder: Path) -> list[str]:
    with open_stage("host", folder) as stage:
        (result,) = stage.local.whylat_json("run", "--transport", "shm", "-D", 5, "--cpu", LOOP_CPU,
                                            "--peer-cpu", OTHER_CPU)["results"]
    excess, stall = result["excess_ns"], blamed_ns(result, kind="stall")
    _print_heading("undisturbed shm run", "traced causes", "stall", "unexplained")
    _print_row(f"{result['outlier_count']:,} outliers above {result['threshold_ns']:,} ns",
               *(f"{ns / excess:.1%}"
                 for ns in (blamed_ns(result) - stall, stall, result["unexplained_ns"])))
    if result["unexplained_ns"] > UNEXPLAINED_TARGET * excess:
        return [f"undisturbed: over {UNEXPLAINED_TARGET:.0%} of the excess is unexplained"]
    return []


def _against_osnoise(folder: Path) -> list[str]:
    with open_stage("6.12-rt", folder) as stage:
        comparison = osnoise.compare(stage, 30)
    _print_heading("osnoise class", "events", "inside an outlier", "named there by whylat")
    for kind, count in sorted(comparison.events.items()):
        _print_row(kind, count, comparison.in_outliers[kind], comparison.named[kind])
    _print_heading("lost time put down to a kernel event", "share")
    _print_row("whylat", f"{comparison.whylat_share:.1%}, and {comparison.stall_share:.1%} stall")
    _print_row("osnoise's events, in the same run", f"{comparison.osnoise_share:.1%}")
    _print_row("osnoise with its own loop", f"{comparison.osnoise_own_share:.1%}")
    return []


def _against_timerlat(folder: Path) -> list[str]:
    count = 20
    _print_heading(f"of {count} spikes", "with their cause")
    with open_stage("6.12-rt", folder) as stage:
        _print_row("whylat", timerlat.explained_by_whylat(stage, count))
        _print_row("rtla timerlat -a", timerlat.explained_by_rtla(stage.guest()))
    return []


STUDIES: dict[str, Callable[[Path], list[str]]] = {
    "undisturbed": _undisturbed, "osnoise": _against_osnoise, "timerlat": _against_timerlat,
    "rack-namespaces": racks.sixteen_namespaces, "rack-guests": racks.four_guests,
    "rack-slurm": racks.under_slurm}


def _parse_arguments() -> argparse.Namespace:
    names = [*SCENARIOS, *JOB_SCENARIOS, *CLUSTERS, *STUDIES]
    parser = argparse.ArgumentParser(prog="make accuracy SCENARIOS=", description=__doc__,
                                     epilog=f"Names: {', '.join(names)}")
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="NAME",
                        help="a name, a glob, or a place: host, 5.10, 6.1, 6.12, pair")
    parser.add_argument("--on", choices=SPECS, metavar="GUEST",
                        help="play the scenarios of one guest on this one instead")
    parser.add_argument("--count", type=int, help="injections per scenario")
    parser.add_argument("--show", type=int, default=3, help="wrong verdicts to show per scenario")
    parser.add_argument("--keep", type=Path, metavar="DIR",
                        help="keep each scenario's JSON document and recording there")
    options = parser.parse_args()
    options.names = set()
    for pattern in options.patterns:
        placed = [name for name, scenario in SCENARIOS.items() if scenario.place == pattern]
        if not (matches := placed or fnmatch.filter(names, pattern)):
            parser.error(f"nothing is called {pattern}; --help lists the names")
        options.names.update(matches)
    return options


def main() -> int:
    options = _parse_arguments()
    missed = []
    with tempfile.TemporaryDirectory(prefix="whylat-accuracy-") as scratch:
        folder = Path(options.keep or scratch).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if scenarios := [scenario for name, scenario in SCENARIOS.items() if name in options.names]:
            for group, score in _play(scenarios, folder, options).items():
                missed += _missed_targets(group, score)
        if jobs := [name for name in (*JOB_SCENARIOS, *CLUSTERS) if name in options.names]:
            missed += _missed_targets("jobs", _play_jobs(jobs, folder, options))
        for name, study in STUDIES.items():
            if name in options.names:
                missed += study(folder)
    print("", *(f"Missed: {target}" for target in missed), sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RigError as error:
        sys.exit(f"accuracy: {error}")

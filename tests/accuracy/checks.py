"""Scenarios as a test: every injection counts, and the bounds follow from the published figures."""

import math
import statistics
from typing import Sequence

from .scenarios import (DECOY_TARGET, RIGHT_TARGETS, TIME_ERROR_TARGET, WEAKEST_SCENARIOS, Scenario,
                        group_of)
from .scoring import Score, Spike
from .stage import Stage

FALSE_ALARMS = 1e-4
TIME_TOLERANCE = 2 * TIME_ERROR_TARGET  # of one scenario
# Entering and leaving the samples' interrupts is not traced, and counts as code.
UNTRACED_SHARES = {"own-code-200us": 0.13}


def most_errors(count: int, rate: float) -> int:
    """The most that chance gives in so many tries, but for one run in 10,000."""
    chances = [math.comb(count, n) * rate ** n * (1 - rate) ** (count - n)
               for n in range(count + 1)]
    return next(n for n in range(count + 1) if sum(chances[n + 1:]) < FALSE_ALARMS)


def _check_rate(what: str, errors: Sequence[Spike], count: int, rate: float) -> None:
    assert len(errors) <= most_errors(count, rate), "\n".join(
        [f"{what}: {len(errors)} of {count}", *map(str, errors)])


def check_pooled(scenarios: Sequence[Scenario], stage: Stage, injections: int,
                 earlier: Sequence[Score] = ()) -> Score:
    """Fails if one scenario, or all with the `earlier` scores, are wrong too often."""
    group = group_of(scenarios[0])
    added = Score()
    for scenario in scenarios:
        score = scenario.play(stage, injections)
        if scenario.expected:
            assert score.right + score.swamped_but_right, (scenario.name, *map(str, score.wrong))
        _check_rate(f"{scenario.name} is wrong", score.wrong, score.judged,
                    1 - WEAKEST_SCENARIOS[group])
        if score.time_errors:
            most = TIME_TOLERANCE + UNTRACED_SHARES.get(scenario.name, 0)
            assert -TIME_TOLERANCE <= statistics.median(score.time_errors) <= most, (
                scenario.name, score.time_errors)
        added += score
    pooled = sum(earlier, added)
    _check_rate("wrong", pooled.wrong, pooled.judged, 1 - RIGHT_TARGETS[group])
    _check_rate("decoys blamed", pooled.fooled, pooled.decoys, DECOY_TARGET)
    assert not pooled.time_errors or pooled.median_time_error <= TIME_ERROR_TARGET
    return added

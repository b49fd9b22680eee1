"""Scenarios as tests: a few injections, and bounds that a noisy machine cannot break."""

import math
import statistics

from .scenarios import DECOY_TARGET, RIGHT_TARGETS, SCENARIOS, Scenario, group_of
from .scoring import Score
from .stage import Stage

INJECTIONS = 5
ROUNDS = 4
POOLED_INJECTIONS = 10
FALSE_ALARMS = 1e-4
TIME_TOLERANCE = 0.2
# The loop also loses the two context switches, up to 100 us in a virtual machine, and they lie
# outside the window that an injector can time. This is their part of the short injections.
SWITCH_SHARES = {"short-fifo-task": 0.5, "ordinary-task": 0.2}


def _is_convincing(name: str, score: Score) -> bool:
    """Noise spoils single spikes, and a fault in whylat spoils most."""
    error = statistics.median(score.time_errors) if score.time_errors else 0.0
    on_time = -TIME_TOLERANCE <= error <= TIME_TOLERANCE + SWITCH_SHARES.get(name, 0.0)
    return score.right > max(2 * len(score.wrong), INJECTIONS // 2) and on_time


def check_scenario(name: str, stage: Stage) -> None:
    """Where the first injections leave doubt, more are added, and all of them count."""
    scenario = SCENARIOS[name]
    score = Score()
    for _ in range(ROUNDS):
        score += scenario.play(stage, INJECTIONS)
        if not scenario.expected or _is_convincing(name, score):
            break
    assert not scenario.expected or _is_convincing(name, score), (
        f"{name}: {score.right} right, {score.swamped} swamped, time errors "
        f"{[round(error, 2) for error in score.time_errors]}, wrong:\n"
        + "\n".join(map(str, score.wrong)))
    assert 3 * len(score.fooled) <= score.decoys, "\n".join(map(str, score.fooled))


def most_errors(count: int, rate: float) -> int:
    """The most that chance gives in so many tries, but for one run in 10,000."""
    chances = [math.comb(count, n) * rate ** n * (1 - rate) ** (count - n)
               for n in range(count + 1)]
    return next(n for n in range(count + 1) if sum(chances[n + 1:]) < FALSE_ALARMS)


def check_pooled(scenarios: list[Scenario], stage: Stage) -> None:
    """Fails if the scenarios together are wrong too often to meet their group's target."""
    right = RIGHT_TARGETS[group_of(scenarios[0])]
    pooled = Score()
    for scenario in scenarios:
        score = scenario.play(stage, POOLED_INJECTIONS)
        stage.local.clean_up()
        assert score.right + score.swamped_but_right, (scenario.name, *map(str, score.wrong))
        pooled += score
    assert len(pooled.wrong) <= most_errors(pooled.judged, 1 - right), "\n".join(
        map(str, pooled.wrong))
    assert len(pooled.fooled) <= most_errors(pooled.decoys, DECOY_TARGET), "\n".join(
        map(str, pooled.fooled))

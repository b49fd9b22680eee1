"""Scenarios as tests: a few injections, and bounds that a noisy machine cannot break."""

import statistics

from .scenarios import SCENARIOS
from .scoring import Score
from .stage import Stage

INJECTIONS = 5
ROUNDS = 4
TIME_TOLERANCE = 0.2


def _is_convincing(score: Score) -> bool:
    """Noise spoils single spikes, and a fault in whylat spoils most."""
    on_time = not score.time_errors or abs(statistics.median(score.time_errors)) <= TIME_TOLERANCE
    return score.right > max(2 * len(score.wrong), INJECTIONS // 2) and on_time


def check_scenario(name: str, stage: Stage) -> None:
    """Where the first injections leave doubt, more are added, and all of them count."""
    scenario = SCENARIOS[name]
    score = Score()
    for _ in range(ROUNDS):
        score += scenario.play(stage, INJECTIONS)
        if not scenario.expected or _is_convincing(score):
            break
    assert not scenario.expected or _is_convincing(score), (
        f"{name}: {score.right} right, {score.swamped} swamped, time errors "
        f"{[round(error, 2) for error in score.time_errors]}, wrong:\n"
        + "\n".join(map(str, score.wrong)))
    assert 3 * len(score.fooled) <= score.decoys, "\n".join(map(str, score.fooled))

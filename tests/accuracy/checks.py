"""Scenarios as tests: a few injections, and bounds that a noisy machine cannot break."""

import statistics

from .scenarios import SCENARIOS
from .scoring import Score
from .stage import Stage

INJECTIONS = 5
ROUNDS = 4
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

"""Causes that need a guest's settings, or verbs, get their kind, name, side and time."""

import pytest

from accuracy.checks import check_pooled
from accuracy.scenarios import LOOPBACK, ONE_GUEST, SCENARIOS, TUNED
from accuracy.stage import Stage

INJECTIONS = 8
RARER = {"6.12": "device-irq", "tuned": "tuned-own-code"}


@pytest.fixture(scope="session")
def scores():
    """Of the guests so far, since one guest alone has too few injections for a tight bound."""
    return []


def play(names, stage, scores):
    scores.append(check_pooled([SCENARIOS[name] for name in names], stage, INJECTIONS, scores))


@pytest.mark.on("5.10", "6.1", "6.12", "tuned")
@pytest.mark.timeout(300)
def test_the_verdicts_together_meet_their_target(guest, scores):
    # The other boots of 6.12 play its scenarios.
    place = guest.name if guest.name in ("5.10", "6.1", "tuned") else "6.12"
    play([scenario.name for scenario in ONE_GUEST + LOOPBACK + TUNED
          if scenario.place == place and scenario.name not in RARER.values()],
         Stage(guest, guest), scores)


@pytest.mark.on(*RARER)
def test_rarer_verdicts(guest, scores):
    play([RARER.get(guest.name, RARER["6.12"])], Stage(guest, guest), scores)


def test_the_verdict_is_right_between_two_hosts(pair, scores):
    play(["verbs-decoy-early-task"], Stage(*pair), scores)


def test_rarer_verdicts_between_two_hosts(pair, scores):
    play(["verbs-slow-transport", "verbs-late-receives"], Stage(*pair), scores)

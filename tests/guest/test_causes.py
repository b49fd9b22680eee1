"""Causes that need a guest's settings, or verbs, get their kind, name, side and time."""

import pytest

from accuracy.checks import check_scenario
from accuracy.scenarios import LOOPBACK, ONE_GUEST
from accuracy.stage import Stage


def placed_on(kernel):
    return [scenario.name for scenario in ONE_GUEST + LOOPBACK if scenario.place == kernel]


@pytest.mark.on("5.10")
@pytest.mark.parametrize("name", placed_on("5.10"))
def test_the_verdict_is_right_on_5_10(guest, name):
    check_scenario(name, Stage(guest, guest))


@pytest.mark.on("6.1")
@pytest.mark.parametrize("name", placed_on("6.1"))
def test_the_verdict_is_right_on_6_1(guest, name):
    check_scenario(name, Stage(guest, guest))


@pytest.mark.on("6.12")
@pytest.mark.parametrize("name", placed_on("6.12"))
def test_the_verdict_is_right_on_6_12(guest, name):
    check_scenario(name, Stage(guest, guest))


@pytest.mark.parametrize("name", ["verbs-decoy-early-task", "verbs-slow-transport",
                                  "verbs-late-receives"])
def test_the_verdict_is_right_between_two_hosts(pair, name):
    check_scenario(name, Stage(*pair))

"""Causes that are injected on this host get their kind, name, side and time."""

import pytest

from accuracy.checks import check_pooled
from accuracy.injections import Injected
from accuracy.scenarios import CHAINS, NATIVE, SERVERS, SPIN, decoy_hog
from accuracy.stage import LOOP_CPU, MS, Stage
from rig.verdicts import causes, check_invariants


@pytest.mark.parametrize("scenarios, injections", [(NATIVE, 20), (SERVERS, 10), (CHAINS, 10)],
                         ids=["native", "servers", "chains"])
def test_the_verdicts_together_meet_their_target(host, scenarios, injections):
    check_pooled(scenarios, Stage(host, host), injections)


def test_timer_ticks_are_named(host):
    document = host.whylat_json("run", "--transport", "spin", "--cpu", LOOP_CPU, "-D", 1,
                                "--threshold", "500ns")
    check_invariants(document)
    ticks = causes(document["results"][0], kind="timer", name="scheduler tick", side="local")
    # The slowest tick that Linux offers comes 100 times a second, the fastest 1,000 times.
    assert 25 <= sum(tick["count"] for tick in ticks) <= 2000


def test_load_on_the_other_cpu_is_never_blamed(host):
    stage = Stage(host, host)
    stage.prepare("decoy")
    windows, document = Injected(SPIN, decoy_hog(5 * MS, beside=True))(stage, 40, 21 * MS)
    (result,) = document["results"]
    assert len(windows) == 40 and result["causes"]
    assert not causes(result, name="decoy")

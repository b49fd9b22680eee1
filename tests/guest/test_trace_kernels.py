"""`whylat trace` on Debian's kernels and on arm64; tests/live has the rest."""

import pytest
from tracing import (check_faults_are_blamed, check_intruder_is_blamed, check_sleeps_are_blamed,
                     trace_spikes)


@pytest.mark.on("6.1", "6.12")
@pytest.mark.parametrize("cause, check", [
    ("fault", check_faults_are_blamed), ("preempt", check_intruder_is_blamed)])
def test_marked_spikes_get_their_verdicts(guest, cause, check):
    check(trace_spikes(guest, cause)[1])


@pytest.mark.on("6.1", "arm64")
def test_a_probed_functions_sleeps_are_named(guest):
    check_sleeps_are_blamed(trace_spikes(guest, "block", "-f", "handle_request")[1])


@pytest.mark.on("arm64")
def test_marked_sleeps_are_named(guest):
    check_sleeps_are_blamed(trace_spikes(guest, "block")[1])

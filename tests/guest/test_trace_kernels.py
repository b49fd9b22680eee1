"""`whylat trace` on Debian's kernels and on arm64; tests/live has the rest."""

import pytest
from tracing import (check_faults_are_blamed, check_intruder_is_blamed, check_sleeps_are_blamed,
                     trace_spikes)


@pytest.mark.on("6.1")
def test_page_faults_are_named(guest):
    check_faults_are_blamed(trace_spikes(guest, "fault")[1])


@pytest.mark.on("6.12")
def test_the_preempting_task_is_named(guest):
    check_intruder_is_blamed(trace_spikes(guest, "preempt")[1])


@pytest.mark.on("6.1", "arm64")
def test_a_probed_functions_sleeps_are_named(guest):
    check_sleeps_are_blamed(trace_spikes(guest, "block", "-f", "handle_request")[1])


@pytest.mark.on("arm64")
def test_marked_sleeps_are_named(guest):
    check_sleeps_are_blamed(trace_spikes(guest, "block")[1])

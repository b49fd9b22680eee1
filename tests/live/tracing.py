"""What the tests of `whylat trace` share."""

import json
import re
import shutil

from rig.machine import wait_until
from rig.verdicts import blamed_ns, check_invariants

NOBODY = 65534
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
SPIKES = (300, 700, 1100)


def results_by_name(document):
    check_invariants(document)
    return {result["name"]: result for result in document["results"]}


def counts_of(document):
    return {name: result["latency"]["count"] for name, result in results_by_name(document).items()}


def spiking_loop(machine, cause):
    return machine.program("marked_loop"), cause, 1500, *SPIKES


def spikes_of(result):
    """The outliers that marked_loop injected."""
    by_index = {outlier["iteration"]: outlier for outlier in result["outliers"]}
    assert set(SPIKES) <= set(by_index)
    return [by_index[index] for index in SPIKES]


def trace_spikes(machine, cause, *flags, launcher=()):
    """Gives the document, its one result, and what the program itself timed for each spike."""
    run = machine.run(*launcher, machine.binary, "trace", "--json", "-", "--top", 1500, *flags,
                      "--", *spiking_loop(machine, cause))
    document = json.loads(run.stdout)
    (result,) = results_by_name(document).values()
    assert result["latency"]["count"] == 1500
    return document, result, [int(ns) for ns in re.findall(r"^spike \d+ (\d+)$", run.stderr, re.M)]


def trace_running(machine, looping, *flags, launcher=(), binary=None, pid=None):
    """Traces an endless marked_loop until a whole spike has passed under the tracer."""
    tracer = machine.spawn(*launcher, binary or machine.binary, "trace", "--json", "-", *flags,
                           "-p", pid or looping.pid)
    tracer.wait_for("timing ")
    wait_for_spikes(looping, 2)
    return tracer.stop(status=0).json()


def wait_for_spikes(looping, count):
    wanted = looping.stdout.count("spike") + count
    wait_until(lambda: looping.stdout.count("spike") >= wanted, "the loop's next spikes")


def check_faults_are_blamed(result):
    """On a busy host other tasks take part of any spike, but nothing else may rival the faults."""
    for spike in spikes_of(result):
        own = [cause for cause in spike["causes"] if cause["kind"] not in ("preempt", "throttled")]
        assert own[0]["kind"] == "fault", spike


def check_intruder_is_blamed(result):
    for spike in spikes_of(result):
        assert blamed_ns(spike, kind="preempt", name="intruder") >= 15e6, spike


def check_sleeps_are_blamed(result):
    """Each spike of `marked_loop block` sleeps for 20 ms, and noise can only add other causes."""
    for spike in spikes_of(result):
        asleep = [cause for cause in spike["causes"] if cause["kind"] == "blocked"]
        assert sum(cause["ns"] for cause in asleep) >= 15e6, spike
        assert "clock_nanosleep" in asleep[0]["name"]


def share_with_everyone(machine, *files):
    """Copies files to where any user reaches them, as ./NAME; the checkout may be private."""
    machine.directory.chmod(0o755)
    for file in files:
        shutil.copy(file, machine.directory)

"""`watch` names slow code from samples, although it leaves short events in the kernel."""

from accuracy.stage import MS
from rig.machine import wait_until
from rig.watching import Watcher


def code_ns(incident):
    return sum(cause["ns"] for cause in incident["causes"] if cause["kind"] == "code")


def watch_storm(host, spike_ms, *flags):
    program = host.spawn(host.program("watch_subject"), "storm", spike_ms)
    return Watcher(host, "--marks", "-p", program.pid, *flags)


def spikes(watcher, series, least_ns):
    return [line for line in watcher.lines()
            if line.get("series") == series and line["duration_ns"] >= least_ns]


def test_code_that_was_raised_while_it_ran_gets_its_later_time_too(host):
    watcher = watch_storm(host, 1500, "--threshold", "100ms")
    ended = wait_until(lambda: spikes(watcher, "code", 1500 * MS), interval=0.1)[0]
    raised = next(line for line in watcher.lines() if line["start_ns"] == ended["start_ns"])
    assert (raised["state"], ended["state"]) == ("open", "ended")
    assert code_ns(ended) > raised["duration_ns"]


def test_code_is_named_while_a_storm_of_syscalls_is_shed(host):
    watcher = watch_storm(host, 60, "--syscalls", "--threshold", "8us", "--rate", 20)
    wait_until(lambda: [line for line in watcher.incidents(kind="code", name="long_work")
                        if line["incomplete"] and code_ns(line) > 30 * MS], interval=0.1)


def test_a_busy_threads_samples_last_until_the_next_round(host):
    watcher = watch_storm(host, 60, "--threshold", "40ms")
    wait_until(lambda: len(spikes(watcher, "code", 60 * MS)) >= 40, interval=0.5)
    unnamed = [line for line in spikes(watcher, "code", 60 * MS)
               if line["unexplained_ns"] > line["excess_ns"] * 0.9]
    assert len(unnamed) <= 2  # the machine can pause the collector for longer than a log lasts


def test_faults_too_short_to_be_recorded_do_not_pass_for_code(host):
    program = host.spawn(host.program("marked_loop"), "fault", 0)
    watcher = Watcher(host, "--marks", "--threshold", "3ms", "-p", program.pid)
    wait_until(lambda: len(watcher.lines()) >= 60, interval=0.5)
    incidents = watcher.lines()
    as_code = [line for line in incidents if code_ns(line) > line["excess_ns"] / 2]
    assert len(as_code) <= len(incidents) / 10

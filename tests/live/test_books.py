"""Every iteration that began is timed, open, abandoned or counted as lost, and counted once."""

import json
import os
import signal

import pytest
from rig.verdicts import blamed_ns
from rig.watching import Watcher, stop_for, wait_until_stopped
from running import notes_of
from tracing import counts_of, results_by_name

MS = 1_000_000


def case(host, name):
    return host.program("unfinished_spans"), name


def request_of(document):
    return results_by_name(document)["request"]


def watch_lines(host, *flags):
    run = host.whylat("watch", "--json", "-", "--rate", 0, *flags)
    *incidents, summary = map(json.loads, run.stdout.splitlines())
    return incidents, summary


def sleepers(outliers):
    return [each for each in outliers if blamed_ns(each, kind="blocked") > 4 * MS]


def test_a_slow_start_hides_no_outlier_live_or_in_a_replay(host):
    live = request_of(host.whylat_json("trace", "--top", 2000, "--record", "r.wlr", "--",
                                       *case(host, "slow-start")))
    assert live["threshold_ns"] < MS and len(sleepers(live["outliers"])) == 65
    assert blamed_ns(live, kind="blocked") >= 50 * 9.9 * MS + 15 * 4.9 * MS
    narrowed = request_of(host.whylat_json("report", "r.wlr", "--threshold", "4ms", "--top", 3))
    assert narrowed["outlier_count"] == sum(each["duration_ns"] > 4 * MS
                                            for each in live["outliers"])


def test_watch_raises_a_slow_start_once_the_median_has_fallen(host):
    incidents, _ = watch_lines(host, "--marks", "--", *case(host, "slow-start"))
    assert len(sleepers(incidents)) == 65


@pytest.mark.parametrize("name", ["hang", "overlapped"])
def test_a_span_that_hangs_is_the_worst_outlier_and_breaks_the_budget(host, name):
    run = host.whylat("trace", "--json", "-", "-D", "1.5", "--fail-above", "max=300ms", "--",
                      *case(host, name), status=3)
    result = request_of(run.json())
    worst = result["outliers"][0]
    assert (worst["state"], result["open_count"]) == ("open", 1) and "still open" in run.stderr
    assert worst["causes"][0]["kind"] == "blocked" and worst["causes"][0]["name"] == "pause"
    assert "ended it with SIGTERM" in notes_of(run.json())


def test_watch_raises_a_hang_while_it_lasts_and_counts_it_once(host):
    watcher = Watcher(host, "--marks", "--threshold", "200ms", "--", *case(host, "hang"))
    raised = watcher.wait_for_incident(kind="blocked", name="pause")
    assert raised["state"] == "open"
    os.kill(raised["tid"], signal.SIGUSR2)
    ended = watcher.wait_for_incident(after=1, kind="blocked", name="pause")
    assert (ended["state"], ended["start_ns"]) == ("ended", raised["start_ns"])
    assert watcher.metric("whylat_incidents_total") == 1
    watcher.process.stop(status=128 + signal.SIGINT)
    summary = watcher.lines()[-1]
    assert summary["incidents"] == 1
    assert summary["excess_ns"] == pytest.approx(ended["excess_ns"], rel=0.02)


def test_a_hang_that_outlasts_the_watch_gets_a_last_line_with_its_length(host):
    run = host.whylat("watch", "--marks", "--threshold", "200ms", "-D", 3, "--json", "-", "--",
                      "sh", "-c", 'exec "$@" >/dev/null', "sh", *case(host, "hang"))
    raised, last, summary = map(json.loads, run.stdout.splitlines())
    assert (last["state"], last["start_ns"]) == ("open", raised["start_ns"])
    assert summary["worst_ns"] == last["duration_ns"] > raised["duration_ns"]
    assert summary["incidents"] == 1


def test_spans_that_their_threads_leave_are_abandoned_and_do_not_hang(host):
    result = request_of(host.whylat_json("trace", "--", *case(host, "abandon")))
    assert (result["abandoned_count"], result["open_count"]) == (21, 0)
    worst = result["outliers"][0]
    assert worst["state"] == "abandoned" and 100 * MS < worst["duration_ns"] < 900 * MS


def test_a_span_that_an_exec_ends_does_not_hang(host):
    result = request_of(host.whylat_json("trace", "--", *case(host, "exec")))
    assert (result["abandoned_count"], result["open_count"]) == (1, 0)
    assert result["latency"]["max"] < 600 * MS


def test_watch_sees_every_one_of_many_threads(host):
    program = host.spawn(*case(host, "threads"))
    watcher = Watcher(host, "--marks", "--threshold", "250ms", "-p", program.pid)
    program.wait()
    watcher.stop()
    assert len({line["tid"] for line in watcher.incidents()}) == 200


def test_more_processes_than_descriptors_are_all_counted(host):
    run = host.run("sh", "-c", 'ulimit -n 200; exec "$@"', "-", host.binary, "trace", "--json",
                   "-", "--", *case(host, "processes"))
    assert counts_of(run.json()) == {"request": 600}


def test_watch_counts_a_delay_inside_nested_spans_once(host):
    incidents, summary = watch_lines(host, "--marks", "--threshold", "200ms", "--",
                                     *case(host, "nested"))
    assert {line["series"] for line in incidents} == {"outer", "middle", "inner"}
    assert 290 * MS < summary["excess_ns"] <= 1.01 * summary["worst_ns"]


def test_a_stop_costs_only_the_threads_that_were_busy(host):
    program = host.spawn(*case(host, "mostly-idle"))
    program.wait_for("spinning")
    watcher = Watcher(host, "-p", program.pid)
    stop_for(program, host, 0.3)
    watcher.wait_for_incident(kind="stopped")
    watcher.stop()
    assert [line["tid"] for line in watcher.incidents(kind="stopped")] == [program.pid]


def test_watch_follows_the_children_that_a_process_has_already(host):
    parent = host.spawn("sh", "-c", 'sh -c "$0 $1 & echo pid \\$!; wait" & wait',
                        *case(host, "mostly-idle"))
    grandchild = int(parent.wait_for(r"pid (\d+)\n")[1])
    parent.wait_for("spinning")
    watcher = Watcher(host, "-p", parent.pid)
    os.kill(grandchild, signal.SIGSTOP)
    wait_until_stopped(host, grandchild)
    host.run("sleep", "0.1")
    os.kill(grandchild, signal.SIGCONT)
    assert watcher.wait_for_incident(kind="stopped")["tid"] == grandchild


def test_watch_takes_a_process_and_a_command_at_once(host):
    program = host.spawn(*case(host, "threads"))
    watcher = Watcher(host, "--marks", "--threshold", "250ms", "-p", program.pid, "--",
                      *case(host, "hang"))
    assert watcher.wait_for_incident(name="pause")["tid"] != program.pid
    watcher.wait_for_incident(name="clock_nanosleep")


def test_a_budget_fails_on_a_recording_that_was_cut(host):
    host.whylat("run", "--transport", "spin", "-D", "2.2", "--record", "r.wlr")
    whole = host.directory / "r.wlr"
    (host.directory / "cut.wlr").write_bytes(whole.read_bytes()[:-60])
    host.whylat("report", "r.wlr", "--fail-above", "max=1h")
    cut = host.whylat("report", "cut.wlr", "--fail-above", "max=1h", status=3)
    assert "the end of the recording is lost" in cut.stderr and "no events lost" not in cut.stdout


def test_watch_fails_when_a_full_disk_takes_its_output(host):
    run = host.run("sh", "-c", '"$0" watch -D 0.2 -- sleep 5 >/dev/full', host.binary, status=1)
    assert "lines of output were lost: No space left" in run.stderr


def test_watch_ends_with_the_reader_of_its_lines(host):
    program = host.spawn(*case(host, "mostly-idle"))
    host.run("sh", "-c", '"$0" watch -p "$1" --threshold 1us | head -1', host.binary, program.pid)


@pytest.mark.parametrize("command", ["count", "profile"])
def test_the_report_says_how_a_command_ended(host, command):
    timed_out = host.whylat(command, "-D", "0.2", "--", "sleep", 100)
    assert "ended it with SIGTERM" in timed_out.stdout + timed_out.stderr
    killed = host.whylat(command, "--", "sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)
    assert "died of signal 11" in killed.stdout + killed.stderr

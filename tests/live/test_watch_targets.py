"""`watch` takes functions, stacks and several kinds of target, as `trace` does."""

import os

from rig.watching import Watcher, stop_for


def looping(host, cause="block"):
    program = host.spawn(host.program("marked_loop"), cause, 0)
    program.wait_for("^tid")
    return program


def test_stacks_name_user_frames(host):
    watcher = Watcher(host, "--marks", "--stacks", "--threshold", "15ms", "-p", looping(host).pid)
    stack = watcher.wait_for_incident(kind="blocked")["causes"][0]["stack"]
    assert "clock_nanosleep" in stack and "schedule" in stack


def test_a_slow_call_is_an_incident(host):
    watcher = Watcher(host, "-f", "handle_request", "--threshold", "15ms", "-p", looping(host).pid)
    assert watcher.wait_for_incident(name="clock_nanosleep")["series"] == "handle_request"


def test_marks_and_functions_of_a_command_at_once(host):
    watcher = Watcher(host, "--marks", "-f", "handle_request", "--threshold", "15ms", "--",
                      host.program("marked_loop"), "block", 0)
    watcher.wait_for_incident(after=3, name="clock_nanosleep")
    assert {line["series"] for line in watcher.incidents()} == {"handle_request", "request"}


def test_two_processes_and_a_command_at_once(host):
    spinners = [looping(host, "none") for _ in range(2)]
    watcher = Watcher(host, "--threshold", "100ms", "-p", spinners[0].pid, "-p", spinners[1].pid,
                      "--", host.program("marked_loop"), "none", 0)
    for seen, spinner in enumerate(spinners):
        stop_for(spinner, host, 0.2)
        assert watcher.wait_for_incident(after=seen, kind="stopped")["tid"] == spinner.pid
    command = int(watcher.process.wait_for(r"tid (\d+)\n")[1])
    watcher.process.stop(status=None)
    assert not os.path.exists(f"/proc/{command}")

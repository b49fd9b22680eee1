"""`whylat trace` on marked programs: its verdicts, its targets and its errors."""

import json
import signal

import pytest
from rig.verdicts import blamed_ns, causes
from tracing import (check_faults_are_blamed, check_intruder_is_blamed, check_sleeps_are_blamed,
                     results_by_name, spikes_of, spiking_loop, trace_running, trace_spikes)


def test_a_blocking_syscall_is_named(host):
    document, result, own_times = trace_spikes(host, "block")
    assert (document["command"], document["transport"]) == ("trace", "marks")
    assert result["name"] == "request"
    check_sleeps_are_blamed(result)
    for spike, own_ns in zip(spikes_of(result), own_times, strict=True):
        assert 20e6 <= spike["duration_ns"] <= own_ns


def test_page_faults_are_named(host):
    check_faults_are_blamed(trace_spikes(host, "fault")[1])


def test_the_preempting_task_is_named(host):
    check_intruder_is_blamed(trace_spikes(host, "preempt")[1])


def test_a_threshold_decides_what_is_an_outlier(host):
    _, result, _ = trace_spikes(host, "block", "--threshold", "15ms")
    assert result["threshold_ns"] == 15_000_000
    assert min(outlier["duration_ns"] for outlier in result["outliers"]) > 15e6
    check_sleeps_are_blamed(result)


def test_stacks_lead_to_the_marked_function(host):
    looping = host.spawn(host.program("marked_loop"), "block", 0)
    looping.wait_for("^tid")
    document = trace_running(host, looping, "--stacks")
    sleeps = causes(document["results"][0], kind="blocked", name="clock_nanosleep")
    stacks = [cause["stack"] for cause in sleeps]
    assert any("clock_nanosleep" in stack and "schedule" in stack for stack in stacks), stacks


def test_a_recording_replays_to_the_same_results(host):
    live, _, _ = trace_spikes(host, "block", "--record", "loop.wlr", "--sample")
    assert host.whylat_json("report", "loop.wlr")["results"] == live["results"]


def test_a_running_process_is_measured_and_left_running(host):
    looping = host.spawn(host.program("marked_loop"), "block", 0)
    tid = int(looping.wait_for(r"^tid (\d+)")[1])
    result = results_by_name(trace_running(host, looping))["request"]
    assert blamed_ns(result, kind="blocked") >= 15e6
    assert {outlier["tid"] for outlier in result["outliers"]} == {tid}
    assert looping.poll() is None


def test_the_marks_of_earlier_children_are_found(host):
    shell = host.spawn("sh", "-c", f"{host.program('marked_loop')} block 0; true")
    shell.wait_for("^tid")
    result = results_by_name(trace_running(host, shell))["request"]
    assert blamed_ns(result, kind="blocked") >= 15e6


def test_a_duration_ends_the_command_and_reports(host):
    run = host.whylat("trace", "-D", "1s", "--", host.program("marked_loop"), "block", 0)
    assert "request" in run.stdout and "clock_nanosleep" in run.stdout


def test_ctrl_c_reports_what_was_measured(host):
    tracer = host.spawn_whylat("trace", "--json", "-", host.program("marked_loop"), "block", 0)
    tracer.wait_for("^spike")
    tracer.signal(signal.SIGINT, group=True)
    document = tracer.wait(status=128 + signal.SIGINT).json()
    assert results_by_name(document)["request"]["latency"]["count"] >= 2000


def test_the_commands_status_comes_before_a_budgets(host):
    loop = " ".join(map(str, spiking_loop(host, "block")))
    host.whylat("trace", "--fail-above", "max=1ms", "--", "sh", "-c", loop, status=3)
    host.whylat("trace", "--fail-above", "max=1ms", "--", "sh", "-c", f"{loop}; exit 7", status=7)


def test_no_marks_is_a_failure_that_leaves_an_earlier_report(host):
    earlier = host.directory / "out.json"
    earlier.write_text(json.dumps("earlier"))
    run = host.whylat("trace", "--json", earlier, "--", "true", status=1)
    assert "found no marks in true" in run.stderr and "--function" in run.stderr
    assert json.loads(earlier.read_text()) == "earlier"


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "give a command"),
    (["-p", "4194304", "true"], 2, "not both"),
    (["-p", "4194304"], 1, "no process 4194304"),
    (["--threshold", "5", "true"], 2, "with its unit"),
    (["--function", "libc:", "true"], 2, "[OBJECT:]SYMBOL"),
    (["--label", "arg0", "true"], 2, "only to --function"),
    (["--cpu", "8000", "true"], 1, "--cpu"),
    (["--user", "no such user", "true"], 1, "no user 'no such user'"),
    (["./absent"], 127, "cannot run './absent'"),
    (["/dev/null"], 126, "Permission denied"),
])
def test_bad_input_is_explained(host, arguments, status, message):
    assert message in host.whylat("trace", *arguments, status=status).stderr

"""whylat with capabilities instead of root, and on either side of a container's wall."""

import os

import pytest
from rig.verdicts import blamed_ns, causes, check_invariants
from tracing import (AS_NOBODY, SPIKES, check_faults_are_blamed, check_sleeps_are_blamed,
                     results_by_name, share_with_everyone, trace_running, trace_spikes)

TWO_CAPABILITIES = "+bpf,+perfmon"
WITH_CAPABILITIES = (*AS_NOBODY, f"--inh-caps={TWO_CAPABILITIES}",
                     f"--ambient-caps={TWO_CAPABILITIES}")
CONTAINER = ("unshare", "--pid", "--fork", "--kill-child", "--mount", "--mount-proc", "--net",
             "--uts", "--ipc", "--cgroup", "--time", "--monotonic", 86400)
CONFINEMENTS = {"capabilities": WITH_CAPABILITIES, "container": (*CONTAINER, *WITH_CAPABILITIES)}


@pytest.fixture(params=CONFINEMENTS)
def confined(request, host):
    """Runs a command of whylat's as nobody with the two capabilities, and gives its JSON."""
    def run(command, *arguments):
        return host.run(*CONFINEMENTS[request.param], "./whylat", command, "--json", "-",
                        *arguments).json()

    share_with_everyone(host, host.binary, host.program("marked_loop"))
    return run


def test_trace_gives_its_verdicts(confined):
    for cause, check in (("block", check_sleeps_are_blamed), ("fault", check_faults_are_blamed)):
        document = confined("trace", "--top", 1500, "--", "./marked_loop", cause, 1500, *SPIKES)
        check(results_by_name(document)["request"])


def test_run_sees_the_timer(confined):
    document = confined("run", "--transport", "spin", "-D", 1)
    check_invariants(document)
    assert blamed_ns(document["results"][0], kind="timer") > 0


def test_count_sees_the_faults(confined):
    document = confined("count", "--", "./marked_loop", "fault", 1, 0)
    assert document["total"]["page_faults"] >= 4096


def test_profile_takes_samples(confined):
    assert confined("profile", "--", "./marked_loop", "none", 5000)["samples"] > 0


def test_functions_are_timed_inside_a_container(host):
    _, result, _ = trace_spikes(host, "block", "-f", "handle_request", launcher=CONTAINER)
    check_sleeps_are_blamed(result)


def test_a_culprit_outside_the_container_has_its_name_and_no_pid(host):
    cpu = max(os.sched_getaffinity(0))
    host.spawn("taskset", "-c", cpu, "sha1sum", "/dev/zero")
    run = host.run(*CONTAINER, host.binary, "trace", "--json", "-", "--", "taskset", "-c", cpu,
                   host.program("marked_loop"), "none", 5000)
    blamed = causes(run.json()["results"][0], kind="preempt", name="sha1sum")
    assert blamed and not any("pid" in cause for cause in blamed)


def test_file_capabilities_serve_and_do_not_reach_the_command(host):
    share_with_everyone(host, host.binary, host.program("marked_loop"))
    host.run("/usr/sbin/setcap", "cap_bpf,cap_perfmon+ep", "whylat")
    script = "grep CapPrm /proc/self/status; ./marked_loop block 1500 300 700 1100"
    run = host.run(*AS_NOBODY, "./whylat", "trace", "--json", "-", "--top", 1500,
                   "sh", "-c", script)
    check_sleeps_are_blamed(results_by_name(run.json())["request"])
    assert f"CapPrm:\t{'0' * 16}" in run.stderr


def test_capabilities_reach_the_users_own_processes_only(host):
    share_with_everyone(host, host.binary, host.program("marked_loop"))
    own = host.spawn(*AS_NOBODY, "./marked_loop", "block", 0)
    own.wait_for("^tid")
    document = trace_running(host, own, launcher=WITH_CAPABILITIES, binary="./whylat")
    assert blamed_ns(document["results"][0], kind="blocked") >= 15e6

    roots = host.spawn("sleep", 60)
    run = host.run(*WITH_CAPABILITIES, "./whylat", "trace", "-p", roots.pid, status=1)
    assert "that process's user, CAP_SYS_PTRACE, or sudo" in run.stderr


@pytest.mark.parametrize("launcher, message", [
    (AS_NOBODY, "CAP_BPF and CAP_PERFMON"),
    (("unshare", "--user", "--map-root-user"), "user namespace"),
    (("unshare", "--pid", "--fork"), "/proc"),
])
def test_what_is_missing_is_named(host, launcher, message):
    share_with_everyone(host, host.binary)
    run = host.run(*launcher, "./whylat", "trace", "--", "echo", "ran", status=1)
    assert message in run.stderr and "ran" not in run.stdout


@pytest.mark.parametrize("flags", [(), ("-f", "marked_loop:handle_request")])
def test_a_program_in_a_container_is_traced_from_outside(host, flags):
    """The file exists only in the container, whose pids and clock are its own."""
    (host.directory / "private").mkdir()
    script = (f"mount -t tmpfs none private; cp {host.program('marked_loop')} private; "
              "exec private/marked_loop block 0")
    container = host.spawn(*CONTAINER, "sh", "-ec", script)
    container.wait_for("^tid 1$")
    pid = int(host.read(f"/proc/{container.pid}/task/{container.pid}/children"))
    (result,) = results_by_name(trace_running(host, container, *flags, pid=pid)).values()
    assert blamed_ns(result, kind="blocked") >= 15e6
    assert {outlier["tid"] for outlier in result["outliers"]} == {pid}

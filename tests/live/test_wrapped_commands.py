"""What a command that whylat starts inherits, for each command that starts one."""

import os
import signal

import pytest
from tracing import NOBODY, counts_of, share_with_everyone

UNDER_SUDO = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}
WRAPPERS = ["trace", "count", "profile"]
SURROUNDINGS = ("grep", "-hE", "^(Sig(Blk|Ign)|Cpus_allowed|Max (open|locked))",
                "/proc/self/status", "/proc/self/limits")


def output_of(host, command, *arguments, env=None, launcher=()):
    """What the wrapped command prints; `trace` then fails, for want of marks."""
    return host.run(*launcher, host.binary, command, *arguments, env=env, status=None).stdout


@pytest.mark.parametrize("command", WRAPPERS)
def test_under_sudo_the_command_runs_as_the_caller(host, command):
    script = 'echo "$(id -u) $(id -G) $USER $(grep CapPrm /proc/self/status)"'
    output = output_of(host, command, "--", "sh", "-c", script, env=UNDER_SUDO)
    assert f"{NOBODY} {NOBODY} nobody CapPrm:\t{'0' * 16}\n" in output


@pytest.mark.parametrize("user, uid", [("root", 0), ("54321", 54321)])
def test_another_user_can_be_named(host, user, uid):
    assert output_of(host, "trace", "--user", user, "id", "-u", env=UNDER_SUDO) == f"{uid}\n"


def test_a_broken_sudo_uid_never_means_root(host):
    run = host.whylat("trace", "--", "id", env={"SUDO_UID": "me"}, status=1)
    assert "SUDO_UID is 'me'" in run.stderr and not run.stdout


def test_the_callers_marks_reach_root(host):
    share_with_everyone(host, host.program("marked_loop"))
    document = host.whylat_json("trace", "--", "./marked_loop", "none", 100, env=UNDER_SUDO)
    assert counts_of(document) == {"request": 100}


@pytest.mark.parametrize("command, flags", [
    ("trace", ["--cpu", max(os.sched_getaffinity(0))]), ("count", []), ("profile", [])])
def test_limits_signals_and_affinity_are_the_callers(host, command, flags):
    launcher = ("prlimit", "--nofile=500:", "nohup")
    expected = host.run(*launcher, *SURROUNDINGS).stdout
    assert expected in output_of(host, command, *flags, "--", *SURROUNDINGS, launcher=launcher)


@pytest.mark.parametrize("command", WRAPPERS)
def test_no_descriptor_leaks_into_the_command(host, command):
    output = output_of(host, command, "--record", "r", "--csv", "c", "--", "ls", "-m", "/dev/fd/")
    assert "0, 1, 2, 3\n" in output


def test_a_signal_to_whylat_reaches_the_command(host):
    script = "trap 'exit 42' TERM; echo ready; while :; do sleep 0.05; done"
    tracer = host.spawn_whylat("trace", "--", "sh", "-c", script)
    tracer.wait_for("ready")
    tracer.stop(signal.SIGTERM, status=42)

"""A resource limit that is too low is named as the cause, in every command."""

import re
import signal

import pytest
from made_up_runs import Run
from tracing import share_with_everyone

COMMANDS = {
    "run": "run --transport shm -n 100",
    "trace": "trace -- ./marked_loop block 20 10",
    "function": "trace -f libc:clock_nanosleep -- sleep 0.01",
    "count": "count -- true",
    "profile": "profile -- true",
    "watch": "watch --cpu 0 -D 10ms --listen 127.0.0.1:0",
    "doctor": "doctor",
    "report": "report a.wlr --html a.html",
    "diff": "diff a.wlr a.wlr",
}
FALSE_CAUSES = "needs Linux|too old|no BTF|needs root|paranoid|firewall|Bad file"
# The limit on processes counts all of a user's, and does not hold for root.
AS_STRANGER = ("setpriv", "--reuid=54321", "--regid=54321", "--clear-groups",
               "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon")


@pytest.fixture(autouse=True)
def programs(host):
    share_with_everyone(host, host.binary, host.program("marked_loop"))
    Run([]).write(host.directory / "a.wlr")


def output_under(host, limit, command, *launcher):
    result = host.run(*launcher, "prlimit", limit, "./whylat", *COMMANDS[command].split(),
                      status=None)
    text = " ".join((result.stdout + result.stderr).split())
    assert result.returncode in (0, 1) and not re.search(FALSE_CAUSES, text), text
    return text


@pytest.mark.parametrize("command, counts", [
    *((name, (7, 14, 64)) for name in ("run", "trace", "function", "count", "watch")),
    ("profile", (7, 14)), ("doctor", (7, 14)), ("report", (4,)), ("diff", (4,))])
def test_too_few_descriptors(host, command, counts):
    for count in counts:
        assert f"limited to {count}, so raise 'ulimit -n'" in output_under(
            host, f"--nofile={count}", command)


@pytest.mark.parametrize("command", ["run", "trace", "count", "watch"])
def test_a_low_soft_limit_is_raised(host, command):
    assert "ulimit" not in output_under(host, "--nofile=16:", command)


@pytest.mark.parametrize("command", ["run", "trace", "count", "profile", "watch"])
def test_too_few_processes(host, command):
    assert "'ulimit -u'" in output_under(host, "--nproc=1", command, *AS_STRANGER)


@pytest.mark.parametrize("command", ["run", "trace", "watch"])
def test_too_little_memory(host, command):
    assert "'ulimit -d'" in output_under(host, f"--data={6 << 20}", command)


def test_a_flight_command_gets_the_callers_limits(host):
    watch = host.spawn("prlimit", "--nofile=40:", "--memlock=65536:", host.binary, "watch", "--cpu",
                       0, "--flight-dir", "flight", "--exec", "/bin/cat", "--exec-arg",
                       "/proc/self/limits")
    watch.wait_for("watching")
    watch.signal(signal.SIGUSR1)
    watch.wait_for(r"Max open files +40 .*\nMax locked memory +65536 ")

"""Every command on Linux 5.10, and what a host's settings can refuse."""

import pytest
from rig.verdicts import blamed_ns
from rig.watching import Watcher, stop_for
from running import only_result, start_server
from tracing import AS_NOBODY, share_with_everyone

pytestmark = pytest.mark.on("5.10")

WITH_CAPABILITIES = (*AS_NOBODY, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon")
SPIN = ("run", "--transport", "spin", "--json", "-")


def abilities_of(document):
    return {line["name"]: line for line in document["tracing"]}


def test_run_and_serve_trace_both_ends_and_say_what_is_lacking(guest):
    token = {"WHYLAT_TOKEN": "old"}
    served = start_server(guest, "--cpu", 0, env=token)
    document = guest.whylat_json("run", "127.0.0.1", "-p", served.port, "--transport", "shm",
                                 "--cpu", 1, "-n", 200, env=token)
    assert only_result(document)["latency"]["count"] == 200
    for side in ("local", "remote"):
        assert document["facts"][side]["traced"] == "yes"
        assert "past 15 characters" in document["facts"][side]["missing"]
    assert document["lost"]["events"] == 0 and document["lost"]["delivered"] > 0


def test_watch_names_a_stop_and_counts(guest):
    spinner = guest.spawn("sh", "-c", "while :; do :; done")
    watcher = Watcher(guest, "-p", spinner.pid)
    stop_for(spinner, guest, 0.3)
    assert watcher.wait_for_incident(kind="stopped")["tid"] == spinner.pid
    watcher.wait_for_metric("whylat_context_switches_total", comm="sh")


def test_a_low_limit_on_locked_memory_is_lifted_or_named(guest):
    share_with_everyone(guest, guest.binary)
    limit = ("prlimit", "--memlock=65536:65536")
    assert abilities_of(guest.run(*limit, guest.binary, "doctor", "--json", "-").json())["bpf"][
        "available"]
    run = guest.run(*limit, *WITH_CAPABILITIES, "./whylat", "count", "true", status=1)
    assert "limited to 64 KiB" in run.stderr and "ulimit -l" in run.stderr


def test_perf_event_paranoid_costs_only_the_faults(guest):
    share_with_everyone(guest, guest.binary)
    guest.override("/proc/sys/kernel/perf_event_paranoid", 4)
    whylat = ("prlimit", "--memlock=unlimited", *WITH_CAPABILITIES, "./whylat")
    reason = "kernel.perf_event_paranoid is above 2"

    document = guest.run(*whylat, *SPIN, "-D", 0.3).json()
    assert blamed_ns(only_result(document), kind="timer")
    assert any(reason in note["text"] for note in document["notes"])
    assert reason in guest.run(*whylat, "profile", "true", status=1).stderr
    abilities = abilities_of(guest.run(*whylat, "doctor", "--json", "-").json())
    assert reason in abilities["faults"]["text"]


@pytest.fixture
def no_reuse(guest_pool):
    yield
    guest_pool.close()


def test_lockdown_is_named(no_reuse, guest):
    """It lasts until the next boot."""
    guest.sh("mount -t securityfs none /sys/kernel/security")
    guest.write("/sys/kernel/security/lockdown", "integrity")
    assert guest.whylat(*SPIN, "-n", 1000).json()["facts"]["local"]["traced"] == "yes"
    guest.write("/sys/kernel/security/lockdown", "confidentiality")
    assert "lockdown=integrity" in guest.whylat("trace", "true", status=1).stderr

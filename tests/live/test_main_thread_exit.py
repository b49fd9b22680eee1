"""A process lives on after its main thread has called pthread_exit."""

import signal

import pytest
from profiles import hottest
from rig.machine import wait_until
from tracing import results_by_name, trace_running, wait_for_spikes


def end_main_thread(host, server):
    server.signal(signal.SIGUSR1)
    wait_until(lambda: "\tZ " in host.read(f"/proc/{server.pid}/status"), "the main thread's exit")


@pytest.fixture
def server(host):
    started = host.spawn(host.program("leader_exits"))
    started.wait_for("^spike")
    return started


@pytest.mark.parametrize("flags, names", [((), {"request"}), (
    ("-f", "handle", "-f", "libc:usleep"), {"handle", "libc:usleep"})])
def test_trace_times_the_other_threads(host, server, flags, names):
    end_main_thread(host, server)
    results = results_by_name(trace_running(host, server, *flags))
    assert {name for name, result in results.items() if result["latency"]["max"] >= 20e6} == names


def test_probes_outlast_the_thread_that_they_were_attached_to(host, server):
    tracer = host.spawn_whylat("trace", "--json", "-", "-p", server.pid, "-f", "libc:usleep")
    tracer.wait_for("timing ")
    end_main_thread(host, server)
    wait_for_spikes(server, 15)
    document = tracer.stop(status=0).json()
    assert results_by_name(document)["libc:usleep"]["latency"]["count"] >= 8
    assert document["lost"]["reasons"]["probed_late"] == 1


def test_profile_names_the_code(host, server):
    end_main_thread(host, server)
    assert hottest(host.whylat_json("profile", "-p", server.pid, "-D", 0.3)) == "handle"

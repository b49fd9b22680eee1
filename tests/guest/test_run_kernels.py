"""`run` and `serve` where the host must be a guest: other CPU counts, and two kernels."""

import signal

import pytest
from rig.verdicts import causes
from running import (HOG, MS, TOKEN, notes_of, only_result, start_run,
                     start_server, take_cpu)

WITH_TOKEN = {"WHYLAT_TOKEN": TOKEN}


def allowed_cpus(machine, pid):
    return machine.sh(f"grep Cpus_allowed_list /proc/{pid}/status").stdout.split()[-1]


@pytest.mark.on("1cpu")
def test_with_one_cpu_the_collector_stays_out_of_the_results(guest):
    result = only_result(guest.whylat_json("run", "--transport", "spin", "-D", 1.2))
    assert result["causes"] and result["paused_ns"] and not causes(result, self=True)


@pytest.mark.on("1cpu")
def test_under_chrt_the_collector_still_gets_to_run(guest):
    guest.override("/proc/sys/kernel/sched_rt_runtime_us", 950000)
    running = start_run(guest, "--transport", "spin", "--no-trace",
                        launcher=("chrt", "--fifo", 10))
    running.wait_for_iterations()
    assert only_result(running.interrupt())["latency"]["count"] > 0


@pytest.mark.on("4cpu", "tuned")
def test_with_a_cpu_to_spare_the_drains_never_touch_the_loops(guest):
    running = start_run(guest, "--transport", "shm")
    cpus = {allowed_cpus(guest, pid)
            for pid in (running.process.pid, running.loop_pid, running.peer_pid)}
    assert len(cpus) == 3 and all(cpu.isdigit() for cpu in cpus)
    for _ in range(4):
        running.wait_for_iterations()
    result = only_result(running.interrupt())
    assert not causes(result, kind="preempt", name="whylat")
    assert not causes(result, kind="ipi", source="whylat")


@pytest.mark.on("6.12")
def test_the_headline_follows_a_loop_whose_cpu_goes_offline(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.defer(f"echo 1 >{online}")
    running = start_run(guest, "--transport", "spin", "--cpu", 1)
    running.wait_for_iterations()
    guest.sh(f"echo 0 >{online}")
    running.wait_for_iterations()
    document = running.interrupt()
    assert "cpu 1, then 0" in running.process.stderr
    assert "from cpu 1 to cpu 0" in notes_of(document)


def test_the_printed_command_names_the_servers_culprit_and_counters(pair):
    client, server = pair
    client_command = start_server(server, "--cpu", 1).client_command
    assert client_command[1] == server.address
    running = start_run(client, *client_command[1:], "--threshold", "40ms", "--top", 1000)
    running.wait_for_iterations()
    take_cpu(server, 1, 100 * MS, count=2)
    document = running.interrupt()
    assert causes(only_result(document), kind="preempt", name=HOG, side="remote")
    assert document["facts"]["remote"]["hostname"] == server.name
    assert document["facts"]["remote"]["kernel"] != document["facts"]["local"]["kernel"]
    assert {counter["side"] for counter in document["counters"] if "retry" in counter["name"]} == {
        "local", "remote"}


def test_a_one_sided_run_notices_a_frozen_server(pair):
    client, server = pair
    served = start_server(server, "--cpu", 1, env=WITH_TOKEN)
    running = start_run(client, server.address, "-p", served.port, "--op", "read", "--no-trace",
                        "--timeout", 2)
    running.wait_for_iterations()
    # Its device goes on answering, so only the control connection can tell.
    served.process.signal(signal.SIGSTOP, group=True)
    document = running.report(status=1)
    assert "has not answered" in notes_of(document)
    assert only_result(document)["latency"]["count"] > 0


def test_shm_between_two_hosts_is_refused(pair):
    client, server = pair
    run = client.whylat("run", server.address, "-p", start_server(server).port,
                        "--transport", "shm", status=1)
    assert "both ends on one host" in run.stderr

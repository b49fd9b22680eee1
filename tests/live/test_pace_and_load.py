"""`run --interval` and `run --load`."""

import pytest
from nic_runs import measure, serve
from running import notes_of, only_result, start_run

from rig.standin import EFA, INFINIBAND, Nic
from rig.verdicts import blamed_ns, causes, check_invariants


@pytest.mark.parametrize("side", ["local", "remote"])
def test_a_stall_costs_every_message_that_was_due_in_it(host, side):
    running = start_run(host, "--transport", "shm", "--interval", "500us", "--threshold", "20ms",
                        "--top", 1000, "--record", "paced.wlr")
    pid = running.loop_pid if side == "local" else running.peer_pid
    for _ in range(2):  # one can fall into a pause
        running.wait_for_iterations()
        host.sh(f"kill -STOP {pid}; sleep 0.1; kill -CONT {pid}")
    running.wait_for_iterations()
    result = only_result(running.interrupt())
    (stop,) = causes(result, kind="stopped")
    assert stop["side"] == side and stop["count"] >= 150 and not stop.get("period_ns")
    # A view of one of them leaves out the message that was in flight, and keeps its cause.
    behind = max((outlier for outlier in result["outliers"] if causes(outlier, kind="stopped")),
                 key=lambda outlier: outlier["iteration"])
    alone = host.whylat_json("report", "paced.wlr", "--outlier", behind["iteration"])
    assert blamed_ns(only_result(alone), kind="stopped") == blamed_ns(behind, kind="stopped")


def test_an_interval_that_cannot_be_kept_is_said_to_be_so(host):
    document = host.whylat_json("run", "--transport", "tcp", "--interval", "100ns", "-n", 2000)
    assert "too short" in notes_of(document) and only_result(document)["latency"]["count"] == 2000


def check_both_series(document):
    check_invariants(document)
    assert [(result["name"], result["latency"]["count"]) for result in document["results"]] == [
        ("idle", 50), ("loaded", 50)]


def test_a_flow_runs_beside_a_socket_loop(host):
    run = host.whylat("run", "--transport", "udp", "--load", "-n", 50, "--json", "-")
    check_both_series(run.json())
    assert "bit/s, p50 went from" in run.stderr


def test_a_server_takes_the_flow_on_a_queue_pair_of_its_own(fabric):
    client, server = fabric.pair(Nic("mlx5_0", INFINIBAND, "ib0"))
    serving = serve(server, "--once")
    check_both_series(measure(client, server.address, "--load --op send -c UD -e"))
    serving.wait()


def test_a_load_that_cannot_be_had_is_refused(host, fabric):
    assert "needs a link" in host.whylat("run", "--transport", "shm", "--load", status=2).stderr
    client, _ = fabric.pair(Nic("efa0", EFA))
    assert "leave out --load" in client.whylat("run", "--load", status=1).stderr

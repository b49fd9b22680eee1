"""`whylat trace --usdt`, and probes across the processes of a server."""

import shutil
import signal

import pytest
from rig.machine import wait_until
from rig.postgres import postgres
from rig.verdicts import blamed_ns
from tracing import counts_of, results_by_name

REQUEST = "shop:request__start,request__done"
QUERY = "postgresql:query__start,query__done"


def start_server(host, program=None):
    server = host.spawn(program or host.program("usdt_server"))
    server.wait_for("^ready")
    return server


def serve(server):
    """Gives how many semaphores were raised."""
    rounds = server.stdout.count("ready")
    server.signal(signal.SIGUSR1)
    wait_until(lambda: server.stdout.count("ready") > rounds, "the requests")
    return int(server.stdout.split("raised ")[-1].split()[0])


def start_tracer(host, pid, *flags):
    tracer = host.spawn_whylat("trace", "--json", "-", "-p", pid, *flags)
    tracer.wait_for("timing ")
    return tracer


def test_children_present_and_future_are_timed_with_their_label(host):
    server = start_server(host)
    tracer = start_tracer(host, server.pid, "--usdt", REQUEST, "--label", "arg0", "--top", 150)
    assert serve(server) == 2
    result = results_by_name(tracer.stop(status=0).json())[REQUEST]
    assert result["latency"]["count"] == 150
    slow = [outlier for outlier in result["outliers"] if outlier["label"] == "GET /slow\033[2J"]
    assert len({outlier["tid"] for outlier in slow}) == len(slow) == 3
    assert all(blamed_ns(outlier, kind="blocked") >= 15e6 for outlier in slow)
    assert serve(server) == 0


def test_a_killed_tracer_leaves_no_semaphore_raised(host):
    server = start_server(host)
    tracer = start_tracer(host, server.pid, "--usdt", REQUEST)
    assert serve(server) == 2
    tracer.stop(signal.SIGKILL)
    assert serve(server) == 0


def test_another_instance_is_neither_counted_nor_left_with_probes(host):
    program = shutil.copy(host.program("usdt_server"), host.directory)
    server = start_server(host, program)
    tracer = start_tracer(host, server.pid, "--usdt", REQUEST)
    assert serve(server) == 2
    other = start_server(host, program)
    wait_until(lambda: serve(other) == 0, "the probes to leave the other instance")
    document = tracer.stop(status=0).json()
    assert counts_of(document) == {REQUEST: 150}

    tracer = start_tracer(host, server.pid, "--usdt", REQUEST)
    assert (serve(other), serve(server)) == (0, 2)
    document = tracer.stop(status=0).json()
    assert 50 <= counts_of(document)[REQUEST] <= 150
    assert document["lost"]["reasons"]["probed_late"] >= 2


def test_a_label_is_captured_only_when_asked_for_and_stays_text(host):
    command = ("--", host.program("usdt_server"), "once")
    host.whylat("trace", "--usdt", REQUEST, "--json", "plain.json", *command)
    assert "GET" not in host.read("plain.json")
    text = host.whylat("trace", "--usdt", "Shop: request-start, shop:request-done", "--label",
                       "arg0", "--threshold", "19ms", *command).stdout
    assert "\033" not in text and "GET /" in text
    document = host.whylat_json("trace", "--usdt", REQUEST, "--label", "ARG1", *command)
    assert "-40" in [outlier["label"] for outlier in results_by_name(document)[REQUEST]["outliers"]]


@pytest.mark.parametrize("flags, status, message", [
    (["--usdt", "shop:request__start,done"], 1, "  shop:request__done\n"),
    (["--usdt", "store:begin,end"], 1, "  shop:request__start\n"),
    (["--usdt", "/usr/bin/true:shop:begin,end"], 1, "no USDT probes in /usr/bin/true"),
    (["--usdt", REQUEST, "--label", "arg2"], 1, "has no arg2"),
    (["--usdt", "shop:request__start"], 2, "PROVIDER:BEGIN,END"),
    (["--usdt", REQUEST, "--label", "1"], 2, "arg0 (the first)"),
])
def test_a_wrong_name_is_refused_with_what_there_is(host, flags, status, message):
    run = host.whylat("trace", *flags, "--", host.program("usdt_server"), "once", status=status)
    assert message in run.stderr and "ready" not in run.stdout


def test_postgresql_queries_that_time_out_on_a_lock_are_abandoned_when_they_fail(host):
    with postgres(host) as database:
        database.psql("create table book (id int)").wait()
        holder = database.psql("begin", "lock book", r"\echo locked", r"\! exec sleep 100")
        holder.wait_for("^locked")
        tracer = start_tracer(host, database.server.pid, "--usdt", QUERY, "-f", "PortalRun",
                              "--label", "arg0", "--threshold", "200ms")
        for _ in range(3):
            database.psql("set lock_timeout = '500ms'", "begin", "lock book", r"\! sleep 0.5",
                          "rollback").wait()
        database.psql(*["select 1"] * 50, "select pg_sleep(0.3)").wait()
        results = results_by_name(tracer.stop(status=0).json())

    for result in results.values():
        assert (result["latency"]["count"], result["abandoned_count"]) == (3 * 4 + 51, 3)
        failed = [outlier for outlier in result["outliers"] if outlier["state"] == "abandoned"]
        assert len(failed) == 3
        for outlier in failed:
            assert 500e6 <= outlier["duration_ns"] < 950e6
            assert blamed_ns(outlier, kind="blocked") >= 250e6
    labels = [outlier["label"] for outlier in results[QUERY]["outliers"]]
    assert labels.count("lock book") == 3 and "select pg_sleep(0.3)" in labels

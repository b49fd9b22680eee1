"""whylat in place of perftest: against Debian's, in both directions, and in its output."""

import json
import re
import statistics

import pytest
from rig.verdicts import blamed_ns
from verbs_runs import (OPERATIONS, PORT, Table, counts, document_of, measure, refusal, serve,
                        serve_perftest, start, start_perftest)

pytestmark = pytest.mark.on("6.12")
CASES = [(operation, "") for operation in OPERATIONS] + [
    ("write", "-R"), ("read", "-R -e"), ("send", "-R -c UD"), ("send", "-c UD -e"),
    ("write", "-c UC -s 2000")]


def is_ping_pong(operation):
    return operation in ("write", "send")


@pytest.mark.parametrize("operation, flags", CASES)
def test_run_against_a_stock_server(pair, operation, flags):
    client, server = pair
    serving = serve_perftest(server, operation, "-n 20", flags)
    document = measure(client, server.address, "--perftest --op", operation, flags)
    output = serving.wait().stdout
    assert document["facts"]["local"]["perftest_version"] == "6.06"
    assert counts(document) == [19 if is_ping_pong(operation) else 20]
    if is_ping_pong(operation):
        assert Table.parse(output).rows[0][1] == 20


@pytest.mark.parametrize("operation, flags", CASES)
def test_serve_a_stock_client(pair, operation, flags):
    client, server = pair
    serving = serve(server, "--perftest --no-trace -n 20 --json - --op", operation, flags)
    output = start_perftest(client, operation, "-n 20", flags, server.address).wait().stdout
    result = serving.wait()
    assert Table.parse(output).rows[0][1] == 20
    if is_ping_pong(operation):
        assert counts(document_of(result)) == [19]


def test_all_sizes_stay_in_step(guest):
    flags = "-c UD -m 256 -a -n 5"
    serving = serve_perftest(guest, "send", flags)
    ours = start(guest, "run", guest.address, "--perftest --no-trace --op send --format perftest",
                 flags).wait()
    for output in (ours.stdout, serving.wait().stdout):
        assert [row[0] for row in Table.parse(output).rows] == [2 ** n for n in range(1, 9)]


def test_our_side_is_explained(guest):
    serving = serve_perftest(guest, "write", "-D 1000")
    run = start(guest, "run", guest.address, "--perftest -D 1000 --cpu 1 --threshold 50ms",
                "--json -")
    run.wait_for("measuring")
    guest.run(guest.program("inject"), "hog", "name=hog", "cpu=1", "priority=50", "count=3",
              "length=100000000", "period=300000000")
    assert blamed_ns(document_of(run.stop(status=0))["results"][0], name="hog", side="local") > 50e6
    serving.stop()


@pytest.mark.parametrize("operation", ["write", "send"])
def test_a_duration_ends_both_ends(guest, operation):
    serving = serve_perftest(guest, operation, "-D 2 -f 0")
    run = start(guest, "run", guest.address, "--perftest --no-trace -D 2 --json - --op", operation)
    assert counts(document_of(run.wait()))[0] > 0
    serving.wait()


@pytest.mark.parametrize("theirs, ours, message, frees_them", [
    ("write -n 10", "--op write", "ib_write_lat stopped after 10 messages", True),
    ("send -n 10", "--op send --timeout 3", "ib_send_lat stopped after 10 messages", True),
    ("write -n 30", "--op write", "ib_write_lat wanted more iterations", True),
    ("send -n 30", "--op send", "ib_send_lat wanted more iterations", True),
    ("read", "--op write", "the peer is ib_read_lat or ib_atomic_lat", False),
    ("send", "--op write --timeout 3", "check that it is ib_write_lat", False),
    ("write -s 64", "--op write", "same -s", False),
    ("send -s 64", "--op send", "same -s", False),
    ("write -x 0", "--op write", "differs in its IP or RoCE version", False),
    ("write", "--op write -R --timeout 3", "start the server there with -R", False),
])
def test_options_that_differ_give_a_message(guest, theirs, ours, message, frees_them):
    serving = serve_perftest(guest, *theirs.split())
    run = start(guest, "run", guest.address, "--perftest --no-trace -n 20", ours)
    assert message in run.wait(timeout=20, status=1).stderr
    if frees_them:
        serving.wait()


@pytest.mark.parametrize("ours, theirs", [
    ("--op atomic", "read -s 8"), ("--op read -s 8", "atomic"), ("--op read -s 8", "read -s 9")])
def test_a_client_gets_only_the_operation_and_size_that_are_served(guest, ours, theirs):
    serving = serve(guest, "--perftest --no-trace", ours)
    refused = start_perftest(guest, *theirs.split(), "-n 5", guest.address).wait(status=None)
    assert refused.returncode != 0 and "Completion with error" in refused.stderr
    assert "the client left before it had finished" in serving.wait(status=1).stderr


@pytest.mark.parametrize("greeting, message", [
    (r"6.28\0\0\0\0\0\0\0\0\0\0\0\0", "perftest version 6.28"),
    (r"5.60\0\0\0\0\0\0\0\0\0\0\0\0", "perftest version 5.60"),
    (r"SSH-2.0\033[2J\r\n", r"is not perftest: it said 'SSH-2.0\x1b[2J"),
])
def test_an_incompatible_peer_is_named(guest, greeting, message):
    (guest.directory / "greet").write_text(f"#!/bin/sh\nprintf '{greeting}'; head -c 16 >heard\n")
    guest.spawn("/busybox", "nc", "-l", "-p", PORT, "-e", "sh", "greet")
    guest.wait_for_listener(PORT)
    assert message in refusal(guest, "127.0.0.1 --perftest")


@pytest.mark.parametrize("operation", ["send", "read"])
def test_the_table_is_perftests_with_true_figures(guest, operation):
    serving = serve_perftest(guest, operation, "-n 5")
    stock = start_perftest(guest, operation, "-n 5", guest.address).wait().stdout
    serving.wait()
    result = start(guest, "run", "--no-trace -n 51 -U -H --json report --op", operation).wait()
    latency = json.loads(guest.read("report"))["results"][0]["latency"]
    assert "round trip" in result.stderr and "round trip" not in result.stdout
    for line in ("Latency Test", "#bytes", "-----"):
        assert {text for text in result.stdout.splitlines() if line in text} == \
            {text for text in stock.splitlines() if line in text}

    in_time, in_size = ([float(value) for value in re.findall(r"^\d+, (.+)", listing, re.M)]
                        for listing in result.stdout.split("#, usec\n")[1:])
    assert len(in_time) == 51 and sorted(in_time) == in_size
    ((size, count, low, high, median, mean, deviation, _, _),) = Table.parse(result.stdout).rows
    assert (size, count) == (2, 51)
    assert [low, high, mean] == pytest.approx([in_size[0], in_size[-1], statistics.mean(in_time)],
                                              rel=1e-5, abs=0.011)
    assert median == pytest.approx(statistics.median(in_time), rel=0.01)
    assert deviation == pytest.approx(statistics.pstdev(in_time), rel=0.02, abs=0.011)
    assert high * (2000 if is_ping_pong(operation) else 1000) == pytest.approx(latency["max"],
                                                                               abs=11)


def test_cycles_are_those_of_the_time_stamp_counter(guest):
    result = start(guest, "run", "--no-trace --op read -D 300ms -C --json report").wait()
    slowest_ns = json.loads(guest.read("report"))["results"][0]["latency"]["max"]
    mhz = float(re.search(r"cpu MHz\s*: (.+)", guest.read("/proc/cpuinfo"))[1])
    assert Table.parse(result.stdout).rows[0][5] == pytest.approx(slowest_ns * mhz / 1000, rel=0.1)

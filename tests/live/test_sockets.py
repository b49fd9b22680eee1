"""`run` over TCP and UDP, on loopback. test_causes.py injects causes into it."""

import signal

import pytest
from running import MS, TOKEN, only_result, start_run, start_server

from rig.verdicts import check_invariants

MODES = pytest.mark.parametrize("flags", [
    ("tcp",), ("udp",), ("tcp", "--busy-poll"), ("udp", "--busy-poll")], ids=" ".join)


@MODES
def test_the_median_is_split_between_both_ends(host, flags):
    document = host.whylat_json("run", "-D", "500ms", "--transport", *flags)
    check_invariants(document)
    result = only_result(document)
    assert sum(part["ns"] for part in result["typical"]) == result["latency"]["p50"]
    parts = {(part["side"], part["name"]) for part in result["typical"]}
    assert {(side, name) for side in ("local", "remote") for name in ("sendto", "NET_RX")} <= parts


@pytest.mark.parametrize("flags, address", [
    ("tcp", "::1"), ("udp", "::1"), ("tcp --busy-poll", "127.0.0.1"), ("udp", "127.0.0.1")])
def test_a_server_follows_its_client(host, flags, address):
    server = start_server(host, "--listen", address, "--once", env={"WHYLAT_TOKEN": TOKEN})
    document = host.whylat_json("run", address, "-p", server.port, "--token", TOKEN, "-n", 500,
                                "-s", "4K", "--transport", *flags.split())
    assert document["traced"] == {"local": True, "remote": True}
    assert only_result(document)["latency"]["count"] == 500


@pytest.mark.parametrize("transport, largest", [("tcp", 8 << 20), ("udp", 32 << 10)])
def test_every_size_goes_through(host, transport, largest):
    results = host.whylat_json("run", "--transport", transport, "-a", "-n", 5,
                               "--no-trace")["results"]
    assert results[-1]["message_bytes"] == largest
    assert all(result["latency"]["count"] == 5 for result in results)


def test_a_datagram_that_is_too_long_is_refused(host):
    assert "use --transport tcp" in host.whylat("run", "--transport", "udp", "-s", "64K",
                                                status=1).stderr


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_peer_that_is_gone_ends_the_run(host, transport, how):
    running = start_run(host, "--transport", transport, "--timeout", "500ms", "--no-trace")
    running.wait_for_iterations()
    host.run("kill", f"-{how.value}", running.peer_pid)
    assert only_result(running.process.wait(status=1).json())["latency"]["count"] > 0


def test_a_peer_that_is_only_slow_loses_no_datagram(host):
    running = start_run(host, "--transport", "udp", "--no-trace")
    for _ in range(3):  # one can fall into a pause
        running.wait_for_iterations()
        host.sh(f"kill -STOP {running.peer_pid}; sleep 0.4; kill -CONT {running.peer_pid}")
    document = running.interrupt()
    assert only_result(document)["latency"]["max"] > 300 * MS
    assert "lost datagram" not in str(document)

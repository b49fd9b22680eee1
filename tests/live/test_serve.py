"""`whylat run HOST` against `whylat serve`, over loopback."""

import os
import signal
import socket
import struct

import peer_protocol as wire
import pytest
from rig.host import free_port
from rig.machine import wait_until
from rig.verdicts import causes
from running import (MS, TOKEN, check_hog_is_blamed, notes_of, only_result, start_run, start_server,
                     take_cpu)
from tracing import AS_NOBODY, share_with_everyone

WITH_TOKEN = {"WHYLAT_TOKEN": TOKEN}
QUICK = ("-n", 1000, "--no-trace")


def serve(host, *flags, env=WITH_TOKEN):
    return start_server(host, "--listen", "127.0.0.1", *flags, env=env)


def spawn_client(host, listener, *flags):
    return host.spawn_whylat("run", "127.0.0.1", "-p", listener.getsockname()[1], "--transport",
                             "shm", *flags, env=WITH_TOKEN)


def check_still_serves(host, server):
    document = host.whylat_json("run", *server.loopback, *QUICK)
    assert only_result(document)["latency"]["count"] == 1000


def test_the_printed_command_traces_both_ends(host):
    server = serve(host, "--once", env=None)
    document = host.whylat_json(*server.client_command, "-D", "300ms")
    assert document["traced"] == {"local": True, "remote": True}
    assert causes(only_result(document), side="remote", kind="timer")
    assert document["facts"]["local"]["cpu"] != document["facts"]["remote"]["cpu"]
    assert document["facts"]["remote"]["kernel"] == os.uname().release
    assert document["lost"]["generated"] == document["lost"]["delivered"] > 0
    server.process.wait()


def test_each_server_makes_its_own_token_and_never_prints_the_users(host):
    tokens = {serve(host, env=None).client_command[-1] for _ in range(2)}
    assert len(tokens) == 2 and all(len(token) == 32 for token in tokens)
    assert serve(host).client_command[-1] == '"$WHYLAT_TOKEN"'
    given = serve(host, "--token", TOKEN, env=None).process
    assert TOKEN not in given.stdout + host.read(f"/proc/{given.pid}/cmdline")


def test_a_task_on_the_servers_cpu_is_blamed_there(host):
    server = serve(host, "--cpu", 1)
    running = start_run(host, *server.loopback, "--threshold", "1ms", "--top", 10000,
                        env=WITH_TOKEN)
    running.wait_for_iterations()
    windows = take_cpu(host, 1, 20 * MS)
    check_hog_is_blamed(only_result(running.interrupt()), windows, "remote")
    server.process.wait_for("127.0.0.1: done")


@pytest.mark.parametrize("flags, server_flags, words", [
    ((), (), "no token was given"),
    (("--token", TOKEN[:-1]), (), "the token is wrong"),
    (("--token", TOKEN + "x"), (), "the token is wrong"),
    (("--token", TOKEN), ("--no-trace",), "started with --no-trace"),
])
def test_other_clients_get_latency_alone_and_are_told(host, flags, server_flags, words):
    server = serve(host, *server_flags)
    run = host.whylat("run", *server.loopback, "-D", "100ms", "--json", "-", *flags)
    document = run.json()
    assert words in run.stderr and "not traced (127.0.0.1)" in run.stderr
    assert ("the peer's events are missing" in run.stderr) == ("wrong" in words)
    assert document["traced"] == {"local": True, "remote": False}
    assert set(document["facts"]["remote"]) == {"hostname", "cpu", "untraced"}
    assert not causes(only_result(document), side="remote")


def test_a_budget_fails_when_a_wrong_token_leaves_the_peer_untraced(host):
    flags = *serve(host).loopback, "-D", "100ms", "--fail-above", "max=1h"
    host.whylat("run", *flags, "--token", TOKEN)
    assert "the peer's events" in host.whylat("run", *flags, "--token", "other", status=3).stderr


def test_a_server_that_cannot_trace_counts_as_a_loss(host):
    share_with_everyone(host, host.binary)
    server = host.spawn(*AS_NOBODY, "./whylat", "serve", "--listen", "127.0.0.1", "-p", 0,
                        env=WITH_TOKEN)
    run = host.whylat("run", "127.0.0.1", "-p", server.wait_for(r"port (\d+);")[1], "--transport",
                      "shm", "-n", 1000, env=WITH_TOKEN, status=None)
    assert "the peer's events are missing" in run.stdout, run


def test_without_a_device_a_server_on_this_host_means_shm_and_says_so(host):
    document = host.whylat_json("run", "127.0.0.1", "-p", serve(host).port, *QUICK)
    assert document["transport"] == "shm" and "not RDMA" in notes_of(document)


def test_clients_leave_nothing_behind(host):
    server = serve(host)

    def leftovers(clients):
        host.whylat("run", *server.loopback, "-n", 100, env=WITH_TOKEN)
        wait_until(lambda: server.process.stderr.count(": done") == clients)
        pid = server.process.pid
        return (sorted(os.listdir(f"/proc/{pid}/fd")),
                host.read(f"/proc/{pid}/task/{pid}/children"), os.sched_getaffinity(pid))

    assert leftovers(1) == leftovers(2)
    assert leftovers(3)[1:] == ("", os.sched_getaffinity(0))
    assert server.process.stop().returncode == 0


def test_listen_binds_that_address_only(host):
    server = serve(host)
    run = host.whylat("run", "127.0.0.2", "-p", server.port, "--transport", "shm", status=1)
    assert "refused the connection" in run.stderr and "whylat serve" in run.stderr
    taken = host.whylat("serve", "--listen", "127.0.0.1", "-p", server.port, status=1)
    assert "choose another port" in taken.stderr


@pytest.mark.parametrize("flags, status, words", [
    ("-n 5", 2, "the client's to give"), ("--json x", 2, "the client's to give"),
    ("--transport spin", 2, "no other end"), ("127.0.0.1", 2, "--listen"),
    ("--cpu 8000", 1, "not online"),
])
def test_serve_refuses_what_it_cannot_do(host, flags, status, words):
    assert words in host.whylat("serve", "--listen", "127.0.0.1", "-p", free_port(), *flags.split(),
                                status=status).stderr


def test_the_servers_refusals_reach_the_client(host):
    server, pinned = serve(host), serve(host, "--cpu", 0)
    absent = host.whylat("run", *server.loopback, "--peer-cpu", 8000, status=1)
    assert "127.0.0.1: --peer-cpu: CPU 8000 is not online" in absent.stderr
    other = host.whylat("run", *pinned.loopback, "--peer-cpu", 1, status=1)
    assert "started with --cpu 0" in other.stderr
    check_still_serves(host, server)


def test_a_second_client_is_told_to_wait_and_the_first_goes_on(host):
    server = serve(host)
    running = start_run(host, *server.loopback, "--no-trace")
    assert "busy with another client" in host.whylat("run", *server.loopback, status=1).stderr
    running.wait_for_iterations()
    assert only_result(running.interrupt())["latency"]["count"] > 0


@pytest.mark.parametrize("number, group, words", [
    (signal.SIGKILL, False, "closed the connection"),
    (signal.SIGINT, True, "closed the connection"),
    (signal.SIGSTOP, True, "frozen"),
    (signal.SIGSTOP, False, "has not answered for 1.00 s"),
])
def test_a_server_that_dies_or_freezes_leaves_the_results_so_far(host, number, group, words):
    server = serve(host)
    timeout = 1 if number == signal.SIGSTOP else 100
    running = start_run(host, *server.loopback, "--timeout", timeout, env=WITH_TOKEN)
    running.wait_for_iterations()
    server.process.signal(number, group)
    running.process.wait(timeout=30, status=1)
    assert words in running.process.stderr
    assert only_result(running.report(status=1))["latency"]["count"] > 0


@pytest.mark.parametrize("number, words", [(signal.SIGKILL, "left before the end"),
                                           (signal.SIGSTOP, "fallen silent")])
def test_the_server_outlives_a_client_that_dies_or_freezes(host, number, words):
    server = serve(host)
    timeout = 1 if number == signal.SIGSTOP else 100
    running = start_run(host, *server.loopback, "--timeout", timeout, "--no-trace")
    running.wait_for_iterations()
    running.process.signal(number, group=True)
    server.process.wait_for(words, timeout=20)
    check_still_serves(host, server)
    if number == signal.SIGSTOP:
        running.process.signal(signal.SIGCONT, group=True)
        stderr = running.process.wait(status=1).stderr
        assert "heard nothing from this client" in stderr and "died" not in stderr


def test_connections_that_never_greet_hold_up_nobody(host):
    server = serve(host, "--timeout", 100)
    silent = [wire.connect(server.port) for _ in range(40)]
    silent[-1].sendall(wire.GREETING[:3])
    check_still_serves(host, server)
    assert wire.read_to_the_end(silent[0]) == b""


@pytest.mark.parametrize("sent", [b"", wire.GREETING, wire.GREETING + b"\x16\x03\x01\x01"])
def test_a_client_that_stalls_in_the_handshake_times_out(host, sent):
    server = serve(host, "--timeout", "200ms")
    with wire.connect(server.port) as connection:
        connection.sendall(sent)
        wire.read_to_the_end(connection)
    server.process.wait_for("dropped")


def test_a_client_that_stalls_in_its_first_request_times_out(host):
    server = serve(host, "--timeout", "500ms")
    with wire.Tls(wire.connect(server.port)) as connection:
        connection.sendall(wire.open_request()[:20])
        wire.read_to_the_end(connection)
    server.process.wait_for("dropped")


def test_malformed_requests_are_dropped_and_the_server_goes_on(host):
    server = serve(host)
    requests = [struct.pack(">II", wire.OPEN, 2**32 - 1), struct.pack(">II", 99, 0),
                wire.frame(wire.EVENTS, b"abc"), wire.frame(wire.OPEN, 1), wire.reply(),
                wire.frame(wire.STOP), wire.frame(wire.BEGIN, 64), wire.frame(wire.FINISH),
                wire.open_request(transport=2), wire.open_request(operation=4),
                wire.open_request(size=0), wire.open_request(size=2**40),
                wire.open_request(timeout_ns=0), wire.open_request(cpu_plus_one=2**31),
                wire.open_request() * 2]
    for count, request in enumerate(requests, start=1):
        with wire.Tls(wire.connect(server.port)) as connection:
            connection.sendall(request)
            wire.read_to_the_end(connection)
        wait_until(lambda: server.process.stderr.count("malformed or untimely") == count)
    for greeting, words in [(b"GET / HTTP/1.1\r\n\r\n", "no whylat client"),
                            (b"6.06".ljust(16, b"\0"), "serve --perftest"),
                            (wire.GREETING[:-1] + b"\x7f", "another version"),
                            (wire.GREETING + wire.open_request(), "TLS handshake")]:
        with wire.connect(server.port) as connection:
            connection.sendall(greeting)
            server.process.wait_for(words)
    check_still_serves(host, server)


def test_a_large_buffer_needs_the_token(host):
    with wire.Tls(wire.connect(serve(host).port)) as connection:
        connection.sendall(wire.open_request(size=2**30))
        assert b"need the token" in wire.read_to_the_end(connection)


@pytest.mark.parametrize("answer, words", [
    (b"", "has not answered"),
    (b"SSH-2.0-\x1b[2Jsshd\r\n", 'it said "SSH-2.0-\\x1b[2J'),
    (b"6.06".ljust(16, b"\0"), "--perftest"),
    (wire.GREETING[:-1] + b"\x7f", "another version"),
    (wire.GREETING_OF_0_1_0, "does not encrypt the connection; upgrade it"),
    (wire.GREETING + wire.reply(), "malformed"),
], ids=["silent", "foreign", "perftest", "newer", "older", "clear"])
def test_a_wrong_server_is_explained_and_its_text_stays_text(host, answer, words):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = spawn_client(host, listener, "--timeout", 10 if answer else "300ms")
        with listener.accept()[0] as connection:
            connection.sendall(answer)
            stderr = client.wait(status=1).stderr
            assert TOKEN.encode() not in wire.read_to_the_end(connection)
    assert words in stderr and "\x1b" not in stderr


@pytest.mark.parametrize("answer, words", [
    (struct.pack(">II", wire.EVENTS, 2**31), "malformed"),
    (wire.frame(wire.EVENTS, b"\xff" * 64), "malformed"),
    (wire.frame(wire.PONG, 1, 1), "malformed"),
    (wire.reply(error=5, text=b"\x1b]0;title\x07"), "\\x1b]0;title\\x07"),
], ids=["huge", "events", "pong", "escape"])
def test_a_server_with_the_token_is_checked_all_the_same(host, answer, words):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = spawn_client(host, listener, "--timeout", 10)
        with wire.Tls(listener.accept()[0], TOKEN, is_server=True) as connection:
            connection.sendall(answer)
            stderr = client.wait(status=1).stderr
    assert words in stderr and "\x1b" not in stderr

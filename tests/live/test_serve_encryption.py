"""What the control connection shows on the wire, and whom each end believes."""

import select
import socket
import threading

import peer_protocol as wire
import pytest
from rig.verdicts import causes
from running import HOG, TOKEN, only_result, start_run, start_server, take_cpu

WITH_TOKEN = {"WHYLAT_TOKEN": TOKEN}
GROUPS = {1034: "X25519", 415: "P-256"}  # by OpenSSL's numbers


class Relay(threading.Thread):
    """Carries one connection to a server, and keeps all that passed in either direction."""

    def __init__(self, server):
        super().__init__(daemon=True)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.flags = "127.0.0.1", "-p", self.listener.getsockname()[1], "--transport", "shm"
        self.server = server
        self.captured = b""
        self.damages = False
        self.start()

    def run(self):
        with self.listener, self.listener.accept()[0] as near, \
                wire.connect(self.server.port) as far:
            while True:
                source = select.select([near, far], [], [])[0][0]
                try:
                    if not (data := source.recv(1 << 16)):
                        return
                    if self.damages and source is far:
                        data = data[:-1] + bytes([data[-1] ^ 1])
                    self.captured += data
                    (far if source is near else near).sendall(data)
                except ConnectionError:
                    return


@pytest.fixture
def server(host):
    return start_server(host, "--listen", "127.0.0.1", "--cpu", 1, env=WITH_TOKEN)


def test_the_wire_shows_no_token_task_name_or_setting(host, server):
    relay = Relay(server)
    running = start_run(host, *relay.flags, "--threshold", "1ms", env=WITH_TOKEN)
    running.wait_for_iterations()
    take_cpu(host, 1)
    document = running.interrupt()
    relay.join()
    assert causes(only_result(document), side="remote", name=HOG)
    facts = [text for fact in document["facts"]["remote"].items() for text in map(str, fact)
             if len(text) > 6]
    assert len(facts) > 10 and len(relay.captured) > 2000
    assert not [text for text in (TOKEN, HOG, "whylat-peer", *facts)
                if text.encode() in relay.captured]
    assert wire.key_of(TOKEN) not in relay.captured


def test_a_changed_byte_ends_the_run(host, server):
    relay = Relay(server)
    running = start_run(host, *relay.flags, "--no-trace", env=WITH_TOKEN)
    relay.damages = True
    assert "changed on its way" in running.process.wait(status=1).stderr


@pytest.mark.parametrize("token, words", [(TOKEN, "with the token"), (None, "without the token")])
def test_openssl_agrees_on_tls_1_3_with_a_fresh_key(server, token, words):
    with wire.Tls(wire.connect(server.port), token) as connection:
        assert connection.is_open and connection.version == b"TLSv1.3"
        assert connection.group in GROUPS
        welcome = connection.recv(4096)
        assert welcome == wire.reply(value=2, address=welcome[-8:])
        connection.sendall(wire.open_request())
        server.process.wait_for(words)


@pytest.mark.parametrize("token, identity", [(TOKEN + "x", b"token"), (None, b"token"),
                                             (TOKEN, b"guest"), (TOKEN, b"root")])
def test_only_the_right_key_opens_a_connection(server, token, identity):
    with wire.Tls(wire.connect(server.port), token, identity=identity) as connection:
        assert not connection.is_open
    server.process.wait_for("dropped")


def test_a_wrong_token_does_not_use_up_once(host):
    server = start_server(host, "--listen", "127.0.0.1", "--once", env=WITH_TOKEN)
    run = host.whylat("run", *server.loopback, "-n", 100, "--token", "other")
    assert "has another token" in run.stderr and "p50" in run.stdout
    assert "its token is wrong" in server.process.wait().stderr


def test_a_client_takes_no_events_from_a_server_that_proved_nothing(host):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = host.spawn_whylat("run", "127.0.0.1", "-p", listener.getsockname()[1],
                                   "--transport", "shm", "--timeout", 30)
        with wire.Tls(listener.accept()[0], is_server=True) as connection:
            connection.sendall(wire.frame(wire.EVENTS, b"")[:8])
            assert "malformed" in client.wait(timeout=20, status=1).stderr


def test_a_client_of_0_1_0_gets_the_answer_that_it_explains(server):
    """It says "speaks another version of the protocol" at our name with another number."""
    with wire.connect(server.port) as connection:
        connection.sendall(wire.GREETING_OF_0_1_0)
        assert wire.read_to_the_end(connection) == wire.GREETING
    server.process.wait_for("older, and does not encrypt; upgrade it")

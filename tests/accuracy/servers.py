"""Real servers, unmodified, each with a client that can ask for one slow request."""

import contextlib
import shutil
import socket
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from rig.host import free_port
from rig.machine import Argument, Machine, Process, wait_until
from rig.paths import ROOT
from rig.postgres import postgres

PROGRAMS = ROOT / "tests/programs"


@dataclass(frozen=True)
class Served:
    pid: int
    calm: Callable[[], object]
    slow: Callable[[], object]
    before_slow: Callable[[], object] = lambda: None


Server = Callable[[Machine], ContextManager[Served]]


def _connect(machine: Machine, port: int) -> socket.socket:
    machine.wait_for_listener(port)
    return socket.create_connection(("127.0.0.1", port), timeout=60)


def _ask(client: socket.socket, request: str, end: bytes = b"\n") -> None:
    client.sendall(request.encode())
    answer = b""
    while not answer.endswith(end):
        more = client.recv(1 << 20)
        assert more and not (answer + more).startswith(b"-ERR"), answer + more
        answer = (answer + more)[-64:]


def redis(slow: str, keys: int = 0) -> Server:
    @contextlib.contextmanager
    def serve(machine: Machine) -> Iterator[Served]:
        port = free_port()
        server = machine.spawn("redis-server", "--port", port, "--bind", "127.0.0.1", "--save", "",
                               "--enable-debug-command", "yes")
        with _connect(machine, port) as client:
            _ask(client, f"DEBUG POPULATE {keys}\r\n")
            yield Served(server.pid, lambda: _ask(client, "SET a b\r\n"),
                         lambda: _ask(client, slow + "\r\n"))

    return serve


def line_server(command: Callable[[Machine], list[Argument]], slow: str) -> Server:
    @contextlib.contextmanager
    def serve(machine: Machine) -> Iterator[Served]:
        server = machine.spawn(*command(machine))
        with _connect(machine, int(server.wait_for(r"port (\d+)\n")[1])) as client:
            yield Served(server.pid, lambda: _ask(client, "\n"), lambda: _ask(client, slow + "\n"))

    return serve


def jvm(slow: str) -> Server:
    return line_server(lambda _: [next(Path("/usr/lib/jvm").glob("java-17-openjdk-*/bin/java")),
                                  "-Xmx256m", PROGRAMS / "LineServer.java"], slow)


def go(slow: str) -> Server:
    return line_server(lambda machine: [machine.program("line_server")], slow)


def python(slow: str) -> Server:
    return line_server(lambda _: ["/usr/bin/python3", PROGRAMS / "line_server.py"], slow)


@contextlib.contextmanager
def nginx(machine: Machine) -> Iterator[Served]:
    """The slow request is for a file that it has to compress."""
    port, folder = free_port(), machine.directory
    (folder / "small").write_text("\n")
    (folder / "large").write_text("".join(f"{number * number}\n" for number in range(6000)))
    temporary = "".join(f"{use}_temp_path {folder};"
                        for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; user root; pid {folder}/nginx.pid; events {{}} http {{ {temporary} "
        "access_log off; gzip on; gzip_types *; gzip_comp_level 9; keepalive_requests 1000000; "
        f"server {{ listen 127.0.0.1:{port}; root {folder}; }} }}")
    server = machine.spawn(shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c",
                           folder / "nginx.conf")
    with _connect(machine, port) as client:
        def get(name: str, end: bytes) -> None:
            _ask(client, f"GET /{name} HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n", end)

        yield Served(server.pid, lambda: get("small", b"\r\n\r\n\n"),
                     lambda: get("large", b"\r\n0\r\n\r\n"))


class PostgresSession:
    """PostgreSQL's simple query protocol."""

    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(60)
        self._socket.connect(path)
        greeting = struct.pack("!I", 3 << 16) + b"user\0nobody\0database\0postgres\0\0"
        self._socket.sendall(struct.pack("!I", len(greeting) + 4) + greeting)
        self._is_busy = True

    def send(self, query: str) -> None:
        self.wait()
        self._socket.sendall(b"Q" + struct.pack("!I", len(query) + 5) + query.encode() + b"\0")
        self._is_busy = True

    def wait(self) -> bytes:
        answer = b""
        while self._is_busy and answer[-6:-1] != b"Z\0\0\0\5":
            answer += self._socket.recv(1 << 20)
        assert b"SERROR" not in answer, answer
        self._is_busy = False
        return answer

    def ask(self, query: str) -> bytes:
        self.send(query)
        return self.wait()

    def close(self) -> None:
        self._socket.close()


def postgresql(slow: str, before_slow: str = "") -> Server:
    """A second session starts `before_slow`, which has to end in pg_sleep."""
    @contextlib.contextmanager
    def serve(machine: Machine) -> Iterator[Served]:
        with postgres(machine) as instance, contextlib.ExitStack() as sessions:
            own, other = (sessions.enter_context(contextlib.closing(
                PostgresSession(f"{instance.folder}/.s.PGSQL.5432"))) for _ in range(2))
            own.ask("create table accounts as select 1 as id, 0 as balance")

            def prepare() -> None:
                if before_slow:
                    other.send(before_slow)
                    wait_until(lambda: b"PgSleep" in own.ask(
                        "select wait_event from pg_stat_activity"), interval=0.001)

            yield Served(instance.server.pid, lambda: own.ask("select 1"), lambda: own.ask(slow),
                         prepare)

    return serve


@contextlib.contextmanager
def postgresql_beside_a_writer(machine: Machine) -> Iterator[Served]:
    """The slow request is a commit, just after another program has begun to save a large file."""
    with postgres(machine, durable=True) as instance, contextlib.closing(
            PostgresSession(f"{instance.folder}/.s.PGSQL.5432")) as session:
        session.ask("create table log (line int)")
        backupd = shutil.copy("/bin/dd", instance.folder / "backupd")
        writers: list[Process] = []

        def start_writer() -> None:
            for writer in writers[-1:]:
                writer.wait()
            writers.append(machine.spawn(backupd, "if=/dev/zero", f"of={backupd}.out", "bs=64M",
                                         "count=1", "conv=fsync"))
            wait_until(lambda: writers[-1].poll() is not None or "\nState:\tD" in machine.read(
                f"/proc/{writers[-1].pid}/status"), interval=0.0005)

        yield Served(instance.server.pid, lambda: session.ask("select 1"),
                     lambda: session.ask("insert into log values (1)"), start_writer)

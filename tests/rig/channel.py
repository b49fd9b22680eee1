"""The host's end of the link to agent.c in a guest."""

import contextlib
import os
import socket
import struct
import threading
from pathlib import Path
from typing import Callable, Optional

from .machine import TIMEOUT, Process, RigError

_FRAME = struct.Struct("<iiiI")
_SPAWN, _KILL, _READY, _STARTED, _OUTPUT, _EXITED = range(6)


class GuestProcess(Process):
    def __init__(self, argv: list[str], channel: "Channel") -> None:
        super().__init__(argv)
        self.pid = 0
        self.returncode: Optional[int] = None
        self.outputs = {1: bytearray(), 2: bytearray()}
        self._channel = channel

    def output(self, descriptor: int) -> bytes:
        return bytes(self.outputs[descriptor])

    def poll(self, timeout: float = 0) -> Optional[int]:
        self._channel.wait(lambda: self.returncode is not None, timeout)
        return self.returncode

    def signal(self, number: int, group: bool = False) -> None:
        if group or self.returncode is None:
            self._channel.send(_KILL, -self.pid if group else self.pid, number)


class Channel:
    """post_mortem() says what became of a guest that no longer answers."""

    def __init__(self, link: socket.socket, post_mortem: Callable[[], str]) -> None:
        self._link = link
        self._post_mortem = post_mortem
        self._changed = threading.Condition()
        self._sending = threading.RLock()
        self._processes: dict[int, GuestProcess] = {}
        self._starting: list[GuestProcess] = []
        self._ready = False
        self._closed = False
        threading.Thread(target=self._receive, daemon=True).start()

    def wait(self, condition: Callable[[], bool], timeout: float) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: condition() or self._closed, timeout)
            if self._closed and not condition():
                raise RigError(f"the guest has ended\n{self._post_mortem()}")
            return condition()

    def wait_until_ready(self, timeout: float) -> None:
        if not self.wait(lambda: self._ready, timeout):
            raise RigError(f"the guest did not boot in {timeout:g} s\n{self._post_mortem()}")

    def send(self, kind: int, pid: int, value: int, payload: bytes = b"") -> None:
        # The next wait() reports a guest that has gone.
        with self._sending, contextlib.suppress(OSError):
            self._link.sendall(_FRAME.pack(kind, pid, value, len(payload)) + payload)

    def spawn(self, argv: list[str], env: dict[str, str], directory: Path) -> GuestProcess:
        process = GuestProcess(argv, self)
        words = [str(directory), *(f"{name}={value}" for name, value in env.items()), *argv]
        with self._sending:
            self._starting.append(process)
            self.send(_SPAWN, 0, len(env), b"".join(os.fsencode(word) + b"\0" for word in words))
        if not self.wait(lambda: process.pid != 0, TIMEOUT):
            raise RigError(f"the guest does not answer\n{self._post_mortem()}")
        return process

    def _receive(self) -> None:
        with self._link, self._link.makefile("rb") as stream, contextlib.suppress(OSError):
            while len(header := stream.read(_FRAME.size)) == _FRAME.size:
                kind, pid, value, length = _FRAME.unpack(header)
                payload = stream.read(length)
                with self._changed:
                    self._handle(kind, pid, value, payload)
                    self._changed.notify_all()
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _handle(self, kind: int, pid: int, value: int, payload: bytes) -> None:
        if kind == _READY:
            self._ready = True
        elif kind == _STARTED:
            self._processes[pid] = self._starting.pop(0)
            self._processes[pid].pid = pid
        elif kind == _OUTPUT:
            self._processes[pid].outputs[value] += payload
        elif kind == _EXITED and pid in self._processes:  # The agent reaps orphans too.
            self._processes[pid].returncode = os.waitstatus_to_exitcode(value)

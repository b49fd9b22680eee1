"""The Ethernet cable between two guests, which can lose or delay a frame and says when it did."""

import contextlib
import queue
import socket
import threading
import time
from typing import Optional

_LENGTH_BYTES = 4
# Offsets in a RoCE v2 frame over IPv4, behind QEMU's length prefix.
_UDP_PORT = slice(_LENGTH_BYTES + 36, _LENGTH_BYTES + 38)
_OPCODE = _LENGTH_BYTES + 42
_SEQUENCE_NUMBER = slice(_OPCODE + 9, _OPCODE + 12)
_ROCE_PORT = (4791).to_bytes(2, "big")
_LAST_REQUEST_OPCODE = 0x0C


def _is_request(frame: bytes) -> bool:
    return frame[_UDP_PORT] == _ROCE_PORT and frame[_OPCODE] <= _LAST_REQUEST_OPCODE


class Wire:
    def __init__(self) -> None:
        client_end, self._to_client = socket.socketpair()
        server_end, self._to_server = socket.socketpair()
        self.ends = (client_end, server_end)
        self._orders: queue.SimpleQueue[Optional[int]] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[tuple[int, int]] = queue.SimpleQueue()
        for target in (self._carry_requests, self._carry_replies):
            threading.Thread(target=target, daemon=True).start()

    def disturb(self, delay_ns: Optional[int]) -> tuple[int, int]:
        """Delays the client's next request, or loses it if delay_ns is None.

        Returns the host's times at which it was sent, and at which it or its repeat went on.
        """
        self._orders.put(delay_ns)
        return self._outcomes.get(timeout=30)

    def close(self) -> None:
        for end in (self._to_client, self._to_server):
            end.close()

    def _carry_replies(self) -> None:
        with contextlib.suppress(OSError):
            while data := self._to_server.recv(65536):
                self._to_client.sendall(data)

    def _carry_requests(self) -> None:
        awaited: Optional[bytes] = None
        start = 0
        with contextlib.suppress(OSError), self._to_client.makefile("rb") as stream:
            while prefix := stream.read(_LENGTH_BYTES):
                frame = prefix + stream.read(int.from_bytes(prefix, "big"))
                if _is_request(frame) and not self._orders.empty():
                    awaited, start = frame[_SEQUENCE_NUMBER], time.monotonic_ns()
                    if (delay_ns := self._orders.get()) is None:
                        continue
                    time.sleep(delay_ns / 1e9)
                if _is_request(frame) and frame[_SEQUENCE_NUMBER] == awaited:
                    awaited = None
                    self._outcomes.put((start, time.monotonic_ns()))
                self._to_server.sendall(frame)

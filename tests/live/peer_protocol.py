"""The protocol of docs/serve.md, written apart from the product's, to send it what is wrong."""

import socket
import struct

GREETING = struct.pack(">12sI", b"whylat", 1)
(OPEN, CONNECT, TRACE, BEGIN, RUN, END, FINISH, STOP, LIMITS, PING, PONG, REPLY,
 EVENTS) = range(13)
SHM = 1


def frame(kind, *fields):
    body = b"".join(struct.pack(">Q", len(field)) + field if isinstance(field, bytes)
                    else struct.pack(">Q", field) for field in fields)
    return struct.pack(">II", kind, len(body)) + body


def open_request(transport=SHM, operation=0, size=64, timeout_ns=10**9, cpu_plus_one=0, token=b""):
    return frame(OPEN, transport, operation, size, size, timeout_ns, cpu_plus_one, 0, token, b"")


def reply(error=0, value=0, text=b"", address=b""):
    return frame(REPLY, error, value, text, address)


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def read_to_the_end(connection):
    received = b""
    try:
        while chunk := connection.recv(4096):
            received += chunk
    except ConnectionResetError:
        pass
    return received

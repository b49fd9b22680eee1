"""The protocol of docs/serve.md, written apart from the product's, to send it what is wrong."""

import ctypes
import hashlib
import socket
import struct
from typing import Any, Optional

GREETING = struct.pack(">12sI", b"whylat", 2)
GREETING_OF_0_1_0 = bytes.fromhex("7768796c617400000000000000000001")
(OPEN, CONNECT, TRACE, BEGIN, RUN, END, FINISH, STOP, LIMITS, PING, PONG, REPLY,
 EVENTS) = range(13)
SHM = 1


def frame(kind, *fields):
    body = b"".join(struct.pack(">Q", len(field)) + field if isinstance(field, bytes)
                    else struct.pack(">Q", field) for field in fields)
    return struct.pack(">II", kind, len(body)) + body


def open_request(transport=SHM, operation=0, size=64, timeout_ns=10**9, cpu_plus_one=0):
    return frame(OPEN, transport, operation, size, size, timeout_ns, cpu_plus_one, 0, b"")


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


def key_of(token: Optional[str]) -> bytes:
    if token is None:
        return bytes(32)
    return hashlib.pbkdf2_hmac("sha256", token.encode(), b"whylat control connection", 10_000)


class Tls:
    """Greets, then speaks TLS through OpenSSL. Python's own module has no pre-shared keys."""

    def __init__(self, connection: socket.socket, token: Optional[str] = None, *,
                 identity: Optional[bytes] = None, is_server: bool = False) -> None:
        pointer, number = ctypes.c_void_p, ctypes.c_uint
        self.connection = connection
        self.library = library = ctypes.CDLL("libssl.so.3")
        for function in ("TLS_method", "SSL_CTX_new", "SSL_new"):
            getattr(library, function).restype = pointer
        library.SSL_get_version.restype = ctypes.c_char_p
        name = identity or (b"guest" if token is None else b"token")

        def give_key(key_out: int) -> int:
            ctypes.memmove(key_out, key_of(token), 32)
            return 32

        def as_client(_ssl: int, _hint: int, name_out: int, _room: int, key_out: int,
                      _key_room: int) -> int:
            ctypes.memmove(name_out, name + b"\0", len(name) + 1)
            return give_key(key_out)

        connection.sendall(GREETING)
        assert connection.recv(len(GREETING), socket.MSG_WAITALL) == GREETING
        connection.setblocking(True)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 30, 0))
        context = pointer(library.SSL_CTX_new(pointer(library.TLS_method())))
        self.ssl = pointer(library.SSL_new(context))
        library.SSL_set_fd(self.ssl, connection.fileno())
        self.callback: Any
        if is_server:
            self.callback = ctypes.CFUNCTYPE(number, pointer, pointer, pointer, number)(
                lambda _ssl, _name, key_out, _room: give_key(key_out))
            library.SSL_set_psk_server_callback(self.ssl, self.callback)
            library.SSL_set_num_tickets(self.ssl, ctypes.c_size_t(0))
        else:
            self.callback = ctypes.CFUNCTYPE(number, pointer, pointer, pointer, number, pointer,
                                             number)(as_client)
            library.SSL_set_psk_client_callback(self.ssl, self.callback)
        self.is_open = (library.SSL_accept if is_server else library.SSL_connect)(self.ssl) == 1

    def __enter__(self) -> "Tls":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    @property
    def version(self) -> bytes:
        return bytes(self.library.SSL_get_version(self.ssl))

    @property
    def group(self) -> int:
        """OpenSSL's number for the group of the key exchange; 0 without one."""
        return int(self.library.SSL_ctrl(self.ssl, 134, ctypes.c_long(0), None))

    def sendall(self, data: bytes) -> None:
        self.library.SSL_write(self.ssl, data, len(data))

    def recv(self, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        length = self.library.SSL_read(self.ssl, buffer, size)
        return buffer.raw[:max(length, 0)]

"""Just enough of SQL Server's protocol for the real pymssql to log in, query, and be refused."""

import contextlib
import re
import socket
import socketserver
import struct
import threading
from collections import namedtuple

from infoant.catalogue.schema import MIGRATIONS
from infoant.catalogue.tables import metadata
from infoant.catalogue.target import Target

Error = namedtuple("Error", "number hangs_up", defaults=[False])

_BATCH, _LOGIN, _PRELOGIN = 1, 16, 18
_COLLATION = b"\x09\x04\xd0\x00\x34"
# A version, and "no encryption".
_PRELOGIN_REPLY = b"\x00\x00\x0b\x00\x06\x01\x00\x11\x00\x01\xff" + b"\x0f\x00\x07\xd0\x00\x00\x02"


class TdsServer(socketserver.ThreadingTCPServer):
    """`answers` maps a pattern to rows or an Error. Each of `once` is used first, and only once."""

    daemon_threads, block_on_close = True, False

    def __init__(self, host="127.0.0.1"):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), _Session)
        self.target = Target("mssql", "shop", host, self.server_address[1], "sa", "secret")
        self.logins, self.login_error, self.batches, self.once = 0, None, [], {}
        tables = [*metadata.tables, MIGRATIONS.version_table]
        self.answers = {
            "DB_NAME": [("shop",)],
            "ProductVersion": [("15.0.2000.5",)],
            "INFORMATION_SCHEMA.TABLES": [("dbo", name, 1, 1) for name in tables],
            "schema_name": [("dbo",)],
            "version_num": [(MIGRATIONS.head,)],
            "^SELECT": [(1,)],
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, batch):
        self.batches.append(batch)
        for pattern in list(self.once):
            if re.search(pattern, batch):
                return self.once.pop(pattern)
        return next((rows for key, rows in self.answers.items() if re.search(key, batch)), [])


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError, struct.error):
            while self.serve(*self.read()):
                pass

    def serve(self, kind, body):
        if kind == _PRELOGIN:
            return self.send(_PRELOGIN_REPLY)
        if kind == _LOGIN:
            self.server.logins += 1
            answer, tokens = self.server.login_error, _login_accepted()
        elif kind == _BATCH:
            answer = self.server.answer(body[body[0] :].decode("utf-16-le"))
            tokens = _rows(answer) if isinstance(answer, list) else b""
        else:
            answer, tokens = None, _done(0x20)  # acknowledges an attention
        if isinstance(answer, Error):
            return self.send(_error(answer)) and not answer.hangs_up
        return self.send(tokens)

    def read(self):
        body, is_last = b"", False
        while not is_last:
            kind, status, length = struct.unpack(">BBH4x", self.rfile.read(8))
            body, is_last = body + self.rfile.read(length - 8), status & 1
        return kind, body

    def send(self, tokens):
        return self.wfile.write(struct.pack(">BBHHBB", 4, 1, len(tokens) + 8, 51, 1, 0) + tokens)


def _token(kind, body):
    return struct.pack("<BH", kind, len(body)) + body


def _text(text, length="B"):
    return struct.pack(f"<{length}", len(text)) + text.encode("utf-16-le")


def _done(status=0, count=0):
    return struct.pack("<BHHQ", 0xFD, status, 0, count)


def _login_accepted():
    collation = _token(0xE3, b"\x07\x05" + _COLLATION + b"\0")
    accepted = _token(0xAD, b"\x01\x74\0\0\x04" + _text("Microsoft SQL Server") + b"\x0f\0\x07\xd0")
    return collation + accepted + _done()


def _error(error):
    head = struct.pack("<IBB", error.number, 1, 21 if error.hangs_up else 16)
    body = head + _text(f"error {error.number}", "H") + _text("mock") + _text("") + bytes(4)
    return _token(0xAA, body) + _done(2)


def _rows(rows):
    if not rows:
        return _done(0x10, 1)
    tokens = struct.pack("<BH", 0x81, len(rows[0]))
    for value in rows[0]:
        kind = b"\x26\x04" if isinstance(value, int) else b"\xe7\x40\x1f" + _COLLATION
        tokens += struct.pack("<IH", 0, 1) + kind + _text("c")
    for row in rows:
        tokens += b"\xd1" + b"".join(map(_value, row))
    return tokens + _done(0x10, len(rows))


def _value(value):
    if isinstance(value, int):
        return struct.pack("<Bi", 4, value)
    return struct.pack("<H", 2 * len(value)) + value.encode("utf-16-le")

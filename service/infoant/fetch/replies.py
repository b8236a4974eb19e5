"""Reads a reply within a deadline for the whole request.

A socket's timeout applies to each read, so a server that trickles bytes never meets it.
"""

import http.client
import io
import socket
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from infoant.fetch.errors import Cancelled
from infoant.util.addresses import Guard

_READ_SLICE_SECONDS = 0.25
_BUFFER_BYTES = 32 * 1024
_MAX_HEADERS, _MAX_LINE = 200, 65_536
_BLANKS = " \t\r\n"  # as Latin-1, some of UTF-8's bytes would pass for white space
_LISTS = ("content-length", "content-encoding", "transfer-encoding", "connection")


@dataclass(slots=True)
class Bounds:
    """What the request that this thread is making must keep to."""

    guard: Guard
    deadline: float
    cancelled: Callable[[], bool]

    def seconds_left(self) -> float:
        if self.cancelled():
            raise Cancelled
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left


current_bounds: ContextVar[Bounds] = ContextVar("bounds")


class Reply(http.client.HTTPResponse):
    """Its `fields` are the headers, by their names in lower case."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(_Watched(sock), *args, **kwargs)  # type: ignore[arg-type]

    def begin(self) -> None:
        """The standard one reads headers as e-mail, which is a third of the cost of a request."""
        status = 100
        while 100 <= status < 200:
            version, status, self.reason = self._read_status()  # type: ignore[attr-defined]
            if not version.startswith("HTTP/1."):
                raise http.client.UnknownProtocol(version)
            fields = self._read_fields()
        self.status, self.fields = status, fields
        self.chunked = status not in (204, 304) and fields.get(
            "transfer-encoding", ""
        ).lower().endswith("chunked")
        self.chunk_left = None
        self.length = 0 if status in (204, 304) else None if self.chunked else self._length()
        connection = fields.get("connection", "").lower()
        is_kept = "keep-alive" in connection if version == "HTTP/1.0" else "close" not in connection
        self.will_close = not is_kept or (self.length is None and not self.chunked)

    def _length(self) -> int | None:
        """A length that is not a number is dropped, and the connection's end is the body's."""
        first, *others = (
            each.strip(" +") for each in self.fields.get("content-length", "").split(",")
        )
        if any(each != first for each in others):
            raise http.client.HTTPException("lengths that differ")
        if first.isdecimal():
            return int(first)
        self.fields.pop("content-length", None)
        return None

    def _read_next_chunk_size(self) -> int:
        """With a negative size, the standard reader would read past any limit."""
        size: int = super()._read_next_chunk_size()  # type: ignore[misc]
        if size < 0:
            raise ValueError(size)
        return size

    def _read_fields(self) -> dict[str, str]:
        fields: dict[str, str] = {}
        name = ""
        for _ in range(_MAX_HEADERS):
            line = self.fp.readline(_MAX_LINE).decode("latin-1")
            if line in ("\r\n", "\n"):
                return fields
            if not line.endswith("\n"):
                raise http.client.IncompleteRead(b"")
            if name and line[0] in " \t":
                fields[name] = f"{fields[name]} {line.strip(_BLANKS)}".lstrip(" ")
                continue
            name, _colon, value = line.partition(":")
            name, value = name.lower(), value.strip(_BLANKS)
            fields[name] = (
                f"{fields[name]}, {value}" if name in fields and name in _LISTS else value
            )
        raise http.client.HTTPException("too many headers")


class _Watched(io.RawIOBase):
    """Stands in for the socket: reads in short slices of time, and looks at the bounds between."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._file = sock.makefile(
            "rb", 0
        )  # while this is open, the socket outlives its connection
        self._bounds = current_bounds.get()
        if sock.gettimeout() != _READ_SLICE_SECONDS:
            sock.settimeout(_READ_SLICE_SECONDS)

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self, _BUFFER_BYTES)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            self._bounds.seconds_left()
            try:
                return self._socket.recv_into(buffer)
            except TimeoutError:
                continue

    def close(self) -> None:
        self._file.close()
        super().close()

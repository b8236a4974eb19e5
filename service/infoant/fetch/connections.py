"""urllib3 connections that keep to an address guard, and to a deadline for the whole request.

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

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.connectionpool import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.util.connection import create_connection

from infoant.addresses import Guard
from infoant.fetch.errors import Withdrawn

_READ_SLICE_SECONDS = 0.25
_BUFFER_BYTES = 64 * 1024


@dataclass(slots=True)
class Terms:
    """What the request that this thread is making must keep to."""

    guard: Guard
    deadline: float
    withdrawn: Callable[[], bool]

    def seconds_left(self) -> float:
        if self.withdrawn():
            raise Withdrawn
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left


current_terms: ContextVar[Terms] = ContextVar("terms")


class _WatchfulReader(io.RawIOBase):
    """Reads in short slices of time, and looks at the terms between them."""

    def __init__(self, sock: socket.socket, file: io.IOBase) -> None:
        self._socket = sock
        self._file = file  # while this is open, the socket outlives its connection
        self._terms = current_terms.get()
        sock.settimeout(_READ_SLICE_SECONDS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            self._terms.seconds_left()
            try:
                return self._socket.recv_into(buffer)
            except TimeoutError:
                continue

    def close(self) -> None:
        self._file.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_WatchfulReader(sock, self.fp), _BUFFER_BYTES)


class _Connection(HTTPConnection):
    response_class = _Response

    def _new_conn(self) -> socket.socket:
        terms = current_terms.get()
        # A proxy is the operator's own choice; the client has checked what lies behind it.
        *others, last = [self.host] if self.proxy else terms.guard.resolve(self.host)
        for address in others:
            try:  # with half the time, so that a silent address leaves some for the next
                return self._connect_to(address, terms.seconds_left() / 2)
            except OSError:
                continue
        return self._connect_to(last, terms.seconds_left())

    def _connect_to(self, address: str, seconds: float) -> socket.socket:
        return create_connection((address, self.port), seconds, socket_options=self.socket_options)

    def _tunnel(self) -> None:
        super()._tunnel()
        # The proxy's answer was read in slices; the TLS handshake that follows cannot be.
        self.sock.settimeout(current_terms.get().seconds_left())


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection


class _SecurePool(HTTPSConnectionPool):
    ConnectionCls = _SecureConnection


POOL_CLASSES = {"http": _Pool, "https": _SecurePool}

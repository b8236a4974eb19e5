"""Scrapes a UDP tracker (BEP 15)."""

import secrets
import socket
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from infoant.core.backoff import doubling
from infoant.core.text import shorten
from infoant.net.errors import Miss, TransientError
from infoant.torrents.trackers.counts import Counts, counts_if_known

_PROTOCOL_ID = 0x41727101980
_CONNECT = 0
_SCRAPE = 2
_ERROR = 3
_CONNECTION_SECONDS = 55  # A connection id may be used for a minute.
_LONGEST_FIRST_WAIT_SECONDS = 5
_REQUEST = struct.Struct("!QII")
_REPLY = struct.Struct("!II")
_ENTRY = struct.Struct("!iii")


class UdpTracker:
    """A `Tracker` that is asked over UDP."""

    def __init__(self, url: str, *, timeout: float, retries: int) -> None:
        parts = urlsplit(url)
        self._endpoint = parts.hostname, parts.port
        first = min(timeout, _LONGEST_FIRST_WAIT_SECONDS)
        self._waits = [doubling(n, first=first, longest=timeout) for n in range(1, retries + 2)]
        self._socket: socket.socket | None = None
        self._connection_id = 0
        self._connected_until = 0.0

    def scrape(self, hashes: Sequence[str]) -> dict[str, Counts | None]:
        try:
            if time.monotonic() > self._connected_until:
                self._connect()
            body = self._ask(self._connection_id, _SCRAPE, bytes.fromhex("".join(hashes)))
        except OSError as error:
            raise TransientError((error.strerror or str(error)).lower()) from None
        if len(body) < _ENTRY.size:
            raise Miss("it answered for no torrent")
        entries = _ENTRY.iter_unpack(body[: len(body) - len(body) % _ENTRY.size])
        return {
            infohash: counts_if_known(seeders, leechers, completed)
            for infohash, (seeders, completed, leechers) in zip(hashes, entries, strict=False)
        }

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def _connect(self) -> None:
        """Gets a connection id from the first of the host's addresses that answers.

        Several are tried, since one may be of a family that this machine cannot reach.
        """
        *others, last = socket.getaddrinfo(*self._endpoint, type=socket.SOCK_DGRAM)[:3]
        for family, *_, address in others:
            with suppress(OSError, TransientError):
                return self._connect_to(family, address)
        return self._connect_to(last[0], last[4])

    def _connect_to(self, family: int, address: tuple[object, ...]) -> None:
        self.close()
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        # A connected socket takes no other host's packet for an answer.
        self._socket.connect(address)
        body = self._ask(_PROTOCOL_ID, _CONNECT, b"")
        if len(body) < 8:
            raise Miss("its answer is not a UDP tracker's")
        self._connection_id = int.from_bytes(body[:8])
        self._connected_until = time.monotonic() + _CONNECTION_SECONDS

    def _ask(self, connection_id: int, action: int, body: bytes) -> bytes:
        """Sends a request, again after each timeout, and returns the body of its answer."""
        transaction = secrets.randbits(32)
        assert self._socket
        for wait in self._waits:
            self._socket.send(_REQUEST.pack(connection_id, action, transaction) + body)
            reply = self._receive(self._socket, transaction, time.monotonic() + wait)
            if reply:
                answered = _REPLY.unpack_from(reply)[0]
                rest = reply[_REPLY.size :]
                if answered == action:
                    return rest
                text = rest.decode(errors="replace").strip("\0") if answered == _ERROR else ""
                raise Miss(f"it says: {shorten(text, 200)}" if text else "its answer is broken")
        raise TransientError(f"no answer within {sum(self._waits):g} s")

    @staticmethod
    def _receive(udp: socket.socket, transaction: int, deadline: float) -> bytes | None:
        """Returns this transaction's answer, or None at the deadline. It skips any other packet."""
        with suppress(TimeoutError):
            while (left := deadline - time.monotonic()) > 0:
                udp.settimeout(left)
                reply = udp.recv(2048)
                if reply[4:8] == transaction.to_bytes(4):
                    return reply
        return None

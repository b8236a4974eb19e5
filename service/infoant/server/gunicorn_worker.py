"""gunicorn's threaded worker, changed so that a silent client holds up no other.

Its own gives each new connection one of a fixed number of threads, waits for headers without a
limit, and lets its main loop wait for each client to close.
"""

import selectors
import socket
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from gunicorn.http.errors import LimitRequestLine
from gunicorn.util import write_error
from gunicorn.workers.gthread import ThreadWorker

from infoant.core import events
from infoant.core.steps import in_background
from infoant.core.system import open_file_limit
from infoant.core.timers import timers

_LINGER_SECONDS = 2
_MAX_CONNECTIONS = 2048
_TOO_LONG = "That address is too long. To search for a magnet link, cut it at its first &."


def max_connections() -> int:
    """A quarter of the files that may be open. Fetching takes half."""
    return min(open_file_limit() // 4, _MAX_CONNECTIONS)


class _ThreadEach(Executor):
    """An executor that starts a thread for each request."""

    def submit(self, call: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        return in_background(partial(call, *arguments), "request")


class HttpWorker(ThreadWorker):
    """gunicorn's threaded worker, with limits on how long a client may take."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._deadlines: dict[Any, float] = {}  # of the connections that have a thread
        self._past_headers: dict[Any, float] = {}  # since when, the earliest first
        self._check_at = 0.0

    def get_thread_pool(self) -> Executor:
        return _ThreadEach()

    def enqueue_req(self, conn: Any) -> None:
        """A new connection waits in the poller until it sends something."""
        if conn.initialized or conn.data_ready:
            super().enqueue_req(conn)
            return
        conn.timeout = time.monotonic() + timers.client_silence
        self.pending_conns.append(conn)
        on_readable = partial(self.on_pending_socket_readable, conn)
        self.poller.register(conn.sock, selectors.EVENT_READ, on_readable)

    def handle(self, conn: Any) -> Any:
        self._deadlines[conn] = time.monotonic() + timers.client_silence
        try:
            keeps_open = super().handle(conn)
            if not keeps_open:
                self._deadlines.pop(conn, None)
                _linger(conn.sock)
            return keeps_open
        finally:
            self._deadlines.pop(conn, None)

    def handle_request(self, req: Any, conn: Any) -> Any:
        self._deadlines[conn] = time.monotonic() + timers.whole_request
        conn.sock.settimeout(timers.client_silence)
        self._past_headers[conn] = time.monotonic()
        try:
            return super().handle_request(req, conn)
        finally:
            self._past_headers.pop(conn, None)

    def handle_error(self, req: Any, client: Any, addr: Any, exc: BaseException) -> None:
        if isinstance(exc, LimitRequestLine):
            with suppress(OSError):
                write_error(client, 414, "URI Too Long", _TOO_LONG)
        else:
            super().handle_error(req, client, addr, exc)

    def murder_pending(self) -> None:
        """The main loop calls this after each event, and each second."""
        now = time.monotonic()
        is_full = self.nr_conns >= self.worker_connections
        if is_full:
            self._make_room()
        if not self.alive:
            for conn in self.pending_conns:
                conn.timeout = 0
            super().murder_pending()
        elif self.pending_conns and self.pending_conns[0].timeout <= now:
            self._close_silent()
        if is_full or now >= self._check_at:
            self._check_at = now + 1
            for conn, deadline in list(self._deadlines.items()):
                if deadline <= now and self._deadlines.pop(conn, None) is not None:
                    events.client_timed_out(ip=conn.client[0], cause="its request is too slow")
                    _shut(conn.sock, socket.SHUT_RDWR)

    def _close_silent(self) -> None:
        """Logs afterwards, since more may time out while gunicorn closes the first."""
        before = list(self.pending_conns)
        super().murder_pending()
        for conn in before[: len(before) - len(self.pending_conns)]:
            events.client_timed_out(ip=conn.client[0], cause="it sent nothing")

    def _make_room(self) -> None:
        """Ends the connection that has kept us waiting longest, but not one that has just come."""
        idle = self.pending_conns
        deadlines = self._deadlines.copy()
        just_now = time.monotonic() - 0.5
        stale = just_now + timers.client_silence
        if idle and (len(idle) > self.worker_connections // 4 or idle[0].timeout < stale):
            idle[0].timeout = 0
        elif deadlines and deadlines[oldest := min(deadlines, key=deadlines.__getitem__)] < stale:
            self._deadlines[oldest] = 0
        else:
            for conn, since in islice(self._past_headers.copy().items(), 1):
                if since < just_now:
                    self._past_headers.pop(conn, None)
                    _shut(conn.sock, socket.SHUT_RD)  # a call that has come whole is still answered


def _linger(client: socket.socket) -> None:
    """Reads what the client still sends, before its connection is closed.

    Closing with unread bytes would reset the connection, and could cost the client its reply.
    """
    _shut(client, socket.SHUT_WR)
    give_up_at = time.monotonic() + _LINGER_SECONDS
    with suppress(OSError):
        client.settimeout(_LINGER_SECONDS)
        while time.monotonic() < give_up_at and socket.socket.recv(client, 2**16):
            pass
    _shut(client, socket.SHUT_RDWR)  # so that the main loop has nothing to wait for


def _shut(client: socket.socket, how: int) -> None:
    with suppress(OSError):
        socket.socket.shutdown(client, how)  # below TLS, which another thread may be reading

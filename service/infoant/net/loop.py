"""The one thread in a process that runs all its fetches, on libcurl's multi interface."""

import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import pycurl

from infoant.core import events
from infoant.core.system import POLLIN, POLLOUT, open_file_limit, poll
from infoant.net.cookies import Cookies
from infoant.net.errors import Cancelled, TransientError
from infoant.net.limits import HostGate, HostLimits
from infoant.net.transfer import Request, Response, Transfer

_SWEEP_SECONDS = 0.1  # how soon it notices a request that is no longer wanted
_IDLE_SECONDS = 5  # After this long without a transfer, the loop closes its connections.
_CLOSE_SECONDS = 2
_MAX_CONNECTIONS = 2048
_JOBS_WITH_COOKIES = 1024
# With this many transfers, it lets replies gather for a moment: each round has a fixed cost.
_MANY_TRANSFERS = 32
_ROUND_SECONDS = 0.002
_HOLD_SECONDS = 0.02  # the longest that an answer is held back, to be given with others
_POLL_EVENTS = {
    pycurl.POLL_IN: POLLIN,
    pycurl.POLL_OUT: POLLOUT,
    pycurl.POLL_INOUT: POLLIN | POLLOUT,
}


_Ended = tuple[Request, Response | Exception]


class FetchLoop:
    """Sends the submitted requests as their hosts' limits allow, and sets their futures."""

    def __init__(self, gate_for: Callable[[str], HostGate], *, rate: float, per_lane: int) -> None:
        """`per_lane` is the most transfers at once for one kind of work."""
        # Half of the files that may be open are left for the rest of the process.
        self._connections = min(open_file_limit() // 2, _MAX_CONNECTIONS)
        self._limits = HostLimits(gate_for, rate=rate, per_lane=per_lane, in_all=self._connections)
        self._submitted: deque[Request] = deque()
        self._transfers: dict[pycurl.Curl, Transfer] = {}
        self._spare: list[Transfer] = []
        self._ended: list[_Ended] = []  # whose futures are not set yet
        self._answer_at = 0.0
        self._multi: pycurl.CurlMulti | None = None
        self.cookies_of: Callable[[str], Cookies] = lru_cache(_JOBS_WITH_COOKIES)(
            lambda _: Cookies()
        )
        self.without_http2: set[str] = set()  # the origins whose HTTP/2 has proved to be broken
        self._curl_due_at = self._sweep_at = self._idle_at = self._round_at = 0.0
        # Unlike epoll, poll needs no system call to add or remove a socket.
        self._poll = poll()
        self._wake_up, self._waker = socket.socketpair()
        self._poll.register(self._wake_up.fileno(), POLLIN)
        self._is_asleep = self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="fetching", daemon=True)
        self._thread.start()

    def submit(self, request: Request) -> None:
        """Queues a request, from any thread.

        Its future gets a response, a FetchError or Cancelled.
        """
        self._submitted.append(request)
        if self._is_asleep:
            self._is_asleep = False
            self._waker.send(b".")

    def close(self) -> None:
        self._is_closed = True
        with suppress(OSError):  # The thread has already ended, and closed the socket.
            self._waker.send(b".")
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        while not self._is_closed:
            try:
                self._step()
            except Exception as error:
                self._drop_all(TransientError(events.unexpected(error, "fetching")))
        self._drop_all(Cancelled())
        self._wake_up.close()
        self._waker.close()

    def _step(self) -> None:
        """Runs one round: waits, serves the ready sockets, and ends and starts transfers."""
        for descriptor, _ in self._wait():
            if descriptor == self._wake_up.fileno():
                self._wake_up.recv(4096)
            elif self._multi:
                self._multi.socket_action(descriptor, 0)
        self._ended += self._take_ended()
        while self._submitted:
            self._limits.add(self._submitted.popleft())
        now = time.monotonic()
        if now >= self._sweep_at:
            self._ended += self._sweep(now)
            # Sweeping takes at most a thirtieth of the time, so it is rarer when the queues are
            # long. It still runs each second, to renew the gates' leases.
            self._sweep_at = now + min(_SWEEP_SECONDS + 30 * (time.monotonic() - now), 1)
        for request in self._limits.take_due():
            self._start(request)
        if self._multi and time.monotonic() >= self._curl_due_at > 0:
            self._curl_due_at = 0
            self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
            self._ended += self._take_ended()
        if self._ended:
            # Each answer wakes a thread that competes for the GIL. So while there are more requests
            # to send, answers are held back for a moment, and then given together.
            self._answer_at = self._answer_at or now + _HOLD_SECONDS
            if now >= self._answer_at or not (self._transfers and self._limits.has_waiting):
                self._answer_ended()

    def _answer_ended(self) -> None:
        ended = self._ended
        self._ended = []
        self._answer_at = 0
        for request, answer in ended:
            _answer(request, answer)

    def _wait(self) -> list[tuple[int, int]]:
        """Sleeps until a socket is ready, a timer is due or a request comes.

        Returns the ready sockets.
        """
        if len(self._transfers) >= _MANY_TRANSFERS:
            time.sleep(max(self._round_at + _ROUND_SECONDS - time.monotonic(), 0))
        sweep_at = 0 if self._limits.is_idle else self._sweep_at
        moments = self._curl_due_at, self._limits.due_at, self._answer_at, self._idle_at, sweep_at
        due_at = min(filter(None, moments), default=None)
        milliseconds = due_at and max(due_at - time.monotonic(), 0) * 1000
        # This is set before looking at the queue, or a request submitted in between would wake
        # nobody.
        self._is_asleep = True
        ready = self._poll.poll(0 if self._submitted else milliseconds)
        self._is_asleep = False
        self._round_at = time.monotonic()
        return ready

    def _take_ended(self) -> list[_Ended]:
        _, succeeded, failed = self._multi.info_read() if self._multi else (0, [], [])
        return [self._end(curl) for curl in succeeded] + [self._end(*each) for each in failed]

    def _start(self, request: Request) -> None:
        if request.is_unwanted():
            self._limits.end(request)
            _answer(request, Cancelled())
            return
        if not self._multi:
            self._multi = pycurl.CurlMulti()
            self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch_socket)
            self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
            self._multi.setopt(pycurl.M_MAXCONNECTS, self._connections)
            self._multi.setopt(pycurl.M_MAX_TOTAL_CONNECTIONS, self._connections)
        events.fetch_started(sessionId=request.session_id, **request.logged_as)
        try:
            transfer = self._spare.pop() if self._spare else Transfer()
            transfer.begin(request)
        except (pycurl.error, ValueError) as error:  # as for a proxy's name that is not ASCII
            self._limits.end(request)
            _answer(request, TransientError(events.unexpected(error, "starting a request")))
            return
        self._transfers[transfer.curl] = transfer
        self._idle_at = 0
        self._multi.add_handle(transfer.curl)

    def _end(self, curl: pycurl.Curl, code: int = 0, message: str = "") -> _Ended:
        """Takes a transfer out of libcurl, and returns its request with its response or error."""
        assert self._multi
        self._multi.remove_handle(curl)
        transfer = self._transfers[curl]
        request = transfer.request
        answer = transfer.end(code, message)
        self._spare.append(self._transfers.pop(curl))
        self._limits.end(request, len(answer.body) if isinstance(answer, Response) else 0)
        if not self._transfers:
            self._idle_at = time.monotonic() + _IDLE_SECONDS
        return request, answer

    def _sweep(self, now: float) -> list[_Ended]:
        """Cancels the requests that are no longer wanted, and closes idle connections."""
        stopped = [curl for curl, each in self._transfers.items() if each.request.is_stopped()]
        dropped = [self._end(curl)[0] for curl in stopped] + self._limits.sweep()
        if now >= self._idle_at > 0:
            self._close_connections()
        return [(request, Cancelled()) for request in dropped]

    def _close_connections(self) -> None:
        multi = self._multi
        self._multi = None
        if multi:
            multi.close()
        for transfer in (*self._spare, *self._transfers.values()):
            transfer.curl.close()
        self._poll = poll()
        self._poll.register(self._wake_up.fileno(), POLLIN)
        self._spare = []
        self._transfers = {}
        self._curl_due_at = 0
        self._idle_at = 0

    def _drop_all(self, error: Exception) -> None:
        """Fails every waiting or running request with `error`."""
        self._answer_ended()
        for request in self._limits.clear():
            _answer(request, error)
        self._close_connections()

    def _watch_socket(self, what: int, descriptor: int, *_: object) -> None:
        """libcurl's callback, which says what events to poll a socket for."""
        self._poll.register(descriptor, _POLL_EVENTS.get(what, 0))
        if what == pycurl.POLL_REMOVE:
            self._poll.unregister(descriptor)

    def _set_timer(self, milliseconds: int) -> None:
        """libcurl's callback, which says when it next needs to run. A negative time means never."""
        self._curl_due_at = time.monotonic() + milliseconds / 1000 if milliseconds >= 0 else 0


def _answer(request: Request, answer: Response | Exception) -> None:
    if isinstance(answer, Exception):
        request.response.set_exception(answer)
    else:
        request.response.set_result(answer)

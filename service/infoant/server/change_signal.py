"""Tells all of a service's workers at once that a call has changed the ledger.

Each worker also polls the ledger, so a signal that is missed only delays it a little.
"""

import selectors
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from infoant.core.threads import start_thread

# A signal stays unread this long, so that every worker sees it. This also limits their wake-ups.
_UNREAD_SECONDS = 0.05


class ChangeSignal:
    """A pair of sockets that all workers share, so it must be made before they are forked."""

    def __init__(self) -> None:
        self._receiver, self._sender = socket.socketpair()
        self._receiver.setblocking(False)
        self._sender.setblocking(False)

    def send(self) -> None:
        with suppress(BlockingIOError):  # The socket is full of signals already.
            self._sender.send(b".")

    def subscribe(self, on_signal: Callable[[], None]) -> None:
        """Calls `on_signal` after signals, on a thread that lasts as long as the process."""
        start_thread(lambda: self._listen(on_signal), "hearing of changes")

    def _listen(self, on_signal: Callable[[], None]) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._receiver, selectors.EVENT_READ)
            while selector.select():
                on_signal()
                time.sleep(_UNREAD_SECONDS)
                with suppress(BlockingIOError):  # Another worker has read them first.
                    self._receiver.recv(2**16)
                on_signal()  # for any that came during the sleep

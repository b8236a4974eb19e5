"""Gathers a burst of notifications, from all worker processes, into one message."""

import json
import logging
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from infoant.core.system import unlock_range, wait_for_range
from infoant.core.text import counted
from infoant.core.timers import timers

_MAX_LINES = 50


@dataclass
class _Burst:
    """The notifications that wait to be sent as one digest."""

    last_sent: float = 0
    began: float = 0
    latest: float = 0
    counts: dict[str, int] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def add(self, name: str, line: str) -> None:
        self.latest = time.time()
        self.began = self.began or self.latest
        self.counts[name] = self.counts.get(name, 0) + 1
        if len(self.lines) < _MAX_LINES:
            self.lines.append(line)

    def due(self, interval: float) -> float:
        """When to send it: after a lull, or `interval` from its start, but `interval` after the
        last.
        """
        over = min(self.latest + timers.digest_quiet, self.began + interval)
        return max(over, self.last_sent + interval)

    def take(self) -> str:
        total = sum(self.counts.values())
        tally = ", ".join(f"{n:,} {name}" for name, n in Counter(self.counts).most_common())
        text = [f"infoant: {counted(total, 'event')} ({tally})", "", *self.lines]
        if total > len(self.lines):
            text.append(f"... and {total - len(self.lines):,} more, which are in the log")
        self.last_sent = time.time()
        self.began = 0
        self.counts = {}
        self.lines = []
        return "\n".join(text)


class DigestHandler(logging.Handler):
    """Hands `senders` one record a burst, from a thread of its own so that crawling never waits.

    The burst lives in a nameless file, which forked workers inherit.
    """

    def __init__(self, senders: Sequence[logging.Handler], *, interval: float) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        self._senders = senders
        self._interval = interval
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - lives as long as this
        self._timer: threading.Timer | None = None

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with self._burst() as burst:
                burst.add(record.getMessage().partition(" ")[0], self.format(record))
                if not (self._timer and self._timer.is_alive()):
                    self._wake_at(burst.due(self._interval))
        except (OSError, RuntimeError):  # without a thread now, the next event starts the timer
            self.handleError(record)

    def flush(self) -> None:
        """Sends what is waiting, due or not: the process is about to end."""
        if self._timer:
            self._send(early=True)

    def _wake_at(self, moment: float) -> None:
        self._timer = threading.Timer(moment - time.time(), self._send)
        self._timer.daemon = True
        self._timer.start()

    def _send(self, *, early: bool = False) -> None:
        """Sends the burst if it is due, or else sets the timer again."""
        with self._burst() as burst:
            self._timer = None
            if not burst.counts:  # another process has sent it
                return
            if not early and (due := burst.due(self._interval)) > time.time():
                self._wake_at(due)
                return
            text = burst.take()
        record = logging.LogRecord("infoant.notify", logging.ERROR, "", 0, text, None, None)
        for sender in self._senders:
            if record.levelno >= sender.level:
                sender.handle(record)

    @contextmanager
    def _burst(self) -> Iterator[_Burst]:
        """The burst that all workers share, locked, and saved again afterwards."""
        assert self.lock
        with self.lock:
            wait_for_range(self._file.fileno(), 0, 1)
            try:
                self._file.seek(0)
                # One write replaces the first line, so a kill cannot leave half a state.
                burst = _Burst(**json.loads(self._file.read().partition(b"\n")[0] or "{}"))
                yield burst
                self._file.seek(0)
                self._file.write(json.dumps(asdict(burst)).encode() + b"\n")
            finally:
                unlock_range(self._file.fileno(), 0, 1)

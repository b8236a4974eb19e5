"""Delivers the outbox's callbacks, each on a thread of its own so that none waits for another."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from infoant.core import events
from infoant.core.errors import InfoantError, NoThread
from infoant.core.threads import start_thread
from infoant.jobs.ledger.outbox import Delivery, DeliveryState, Outbox, join_credentials
from infoant.jobs.ledger.reports import ItemReport, JobReport, Reports
from infoant.jobs.ledger.vault import Vault
from infoant.net.errors import TransientError

_MAX_AT_ONCE = 256
_MAX_FOR_ONE_RECEIVER = 8
# After this many failures in a row, a receiver's backlog is tried only one at a time.
_FAILURES_TO_SLOW_DOWN, _SLOW_SECONDS = 32, 1
_FORGET_SECONDS = 600


class Send(Protocol):
    def __call__(
        self, url: str, report: JobReport, failures: list[ItemReport], *, timeout: float
    ) -> None:
        """Returns when the receiver has acknowledged; raises InfoantError otherwise."""


@dataclass
class _Failures:
    """One receiver's, since it last acknowledged a callback."""

    count: int = 0
    tried_at: float = 0

    @property
    def was_just_tried(self) -> bool:
        return time.monotonic() < self.tried_at + _SLOW_SECONDS

    @property
    def must_wait(self) -> bool:
        return self.count >= _FAILURES_TO_SLOW_DOWN and self.was_just_tried


class CallbackDispatcher:
    def __init__(self, outbox: Outbox, reports: Reports, vault: Vault, send: Send) -> None:
        self._outbox = outbox
        self._reports = reports
        self._vault = vault
        self._send = send
        self._under_way: dict[Delivery, threading.Event] = {}  # each is set when it ends
        self._failures: defaultdict[str, _Failures] = defaultdict(_Failures)

    def dispatch(self, on_done: Callable[[], None]) -> None:
        """Starts the deliveries that are due, one for each receiver in turn."""
        receivers = self._outbox.due_receivers()
        load = Counter(delivery.receiver for delivery in list(self._under_way))
        while receivers := [each for each in receivers if self._start(each, load, on_done)]:
            pass
        for receiver, failures in list(self._failures.items()):
            if time.monotonic() > failures.tried_at + _FORGET_SECONDS:
                del self._failures[receiver]

    def _start(self, receiver: str, load: Counter[str], on_done: Callable[[], None]) -> bool:
        # However many receivers are silent, there is more room for one with nothing under way.
        most = _MAX_AT_ONCE if load[receiver] else 2 * _MAX_AT_ONCE
        failures, is_full = self._failures[receiver], load[receiver] >= _MAX_FOR_ONE_RECEIVER
        # Behind a proxy, one path may be silent and another not, so a new one is tried each second.
        if len(self._under_way) >= most or (is_full and failures.was_just_tried):
            return False
        if not (delivery := self._outbox.claim(receiver, only_new=is_full or failures.must_wait)):
            return False
        if not failures.must_wait:
            failures.tried_at = time.monotonic()
        load[receiver] += 1
        self._under_way[delivery] = threading.Event()
        try:
            start_thread(partial(self._run, delivery, on_done), "callback")
        except NoThread:
            del self._under_way[delivery]
            self._outbox.release([delivery])
            raise
        return True

    def renew(self) -> None:
        self._outbox.renew(list(self._under_way))

    def hand_over(self, grace: float) -> None:
        """Waits up to `grace` seconds for deliveries under way, then releases those left."""
        give_up_at = time.monotonic() + grace
        for ended in list(self._under_way.values()):
            ended.wait(max(give_up_at - time.monotonic(), 0))
        self._outbox.release(list(self._under_way))

    def _run(self, delivery: Delivery, on_done: Callable[[], None]) -> None:
        try:
            report = self._reports.job(delivery.job_id)
            with events.in_session(report.session_id):
                self._deliver(delivery, report)
        except Exception as error:  # its lease runs out, and it is tried again
            events.unexpected(error, "delivering a callback")
        finally:
            self._under_way.pop(delivery).set()
            on_done()

    def _deliver(self, delivery: Delivery, report: JobReport) -> None:
        failures = self._reports.failures(report)
        cause, retry_after = "", 0.0
        try:
            url = self._vault.unseal(delivery.sealed_url)
            url = join_credentials(url, self._vault.unseal(delivery.secret))
            # Short at first, for a quick retry; longer later, for a receiver that is merely slow.
            self._send(url, report, failures, timeout=min(10 * delivery.attempt, 60))
        except TransientError as error:
            cause, retry_after = str(error), error.retry_after
        except InfoantError as error:
            cause = str(error)
        except Exception as error:
            cause = events.unexpected(error, "sending a callback")
        in_a_row = self._failures[delivery.receiver]
        in_a_row.count = in_a_row.count + 1 if cause else 0
        event = {
            DeliveryState.DELIVERED: events.callback_delivered,
            DeliveryState.PENDING: events.callback_retry,
            DeliveryState.ABANDONED: events.callback_abandoned,
        }[self._outbox.settle(delivery, cause, retry_after=retry_after)]
        event(receiver=delivery.receiver, attempt=delivery.attempt, cause=cause or None)

"""Delivers the outbox's callbacks, each on a thread of its own so that none waits for another.

When a failed callback is tried again, and when it is given up, is decided in ledger/outbox.py.
"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Protocol

from infoant.core import events
from infoant.core.errors import InfoantError, NoThread
from infoant.core.threads import start_thread
from infoant.core.timers import timers
from infoant.jobs.ledger.outbox import Delivery, DeliveryState, Outbox, join_credentials
from infoant.jobs.ledger.reports import ItemReport, JobReport, Reports
from infoant.jobs.ledger.vault import Vault
from infoant.jobs.worker.context import RequireSettings
from infoant.net.errors import TransientError
from infoant.net.health import HealthPolicy, RemoteHealth

_MAX_AT_ONCE = 256
_MAX_FOR_ONE_RECEIVER = 8
# After this many failures in a row, a receiver gets only one old callback after each rest.
_FAILURES_TO_SLOW_DOWN = 32
_FORGET_SECONDS = 600


class Send(Protocol):
    """The function that sends one callback."""

    def __call__(
        self, url: str, report: JobReport, failures: list[ItemReport], *, timeout: float
    ) -> None:
        """Returns when the receiver has acknowledged; raises InfoantError otherwise."""


class _Receiver:
    """A receiver's health, and when this process last started a callback to it."""

    def __init__(self) -> None:
        policy = HealthPolicy(
            failures=_FAILURES_TO_SLOW_DOWN,
            first_rest=timers.receiver_rest,
            longest_rest=timers.receiver_rest,
        )
        self.health = RemoteHealth(policy)
        self.tried_at = 0.0

    @property
    def was_just_tried(self) -> bool:
        return time.monotonic() < self.tried_at + timers.receiver_rest


class CallbackDispatcher:
    """Starts one process's deliveries, within limits for each receiver and for all."""

    def __init__(
        self,
        outbox: Outbox,
        reports: Reports,
        vault: Vault,
        send: Send,
        require_settings: RequireSettings = lambda *_: None,
    ) -> None:
        self._require_settings = require_settings
        self._outbox = outbox
        self._reports = reports
        self._vault = vault
        self._send = send
        self._under_way: dict[Delivery, threading.Event] = {}  # each is set when it ends
        self._receivers: defaultdict[str, _Receiver] = defaultdict(_Receiver)

    def dispatch(self, on_done: Callable[[], None]) -> None:
        """Starts the deliveries that are due, one for each receiver in turn."""
        receivers = self._outbox.due_receivers()
        load = Counter(delivery.receiver for delivery in list(self._under_way))
        while receivers:
            receivers = [each for each in receivers if self._start(each, load, on_done)]
        for name, receiver in list(self._receivers.items()):
            if time.monotonic() > receiver.tried_at + _FORGET_SECONDS:
                del self._receivers[name]

    def _start(self, name: str, load: Counter[str], on_done: Callable[[], None]) -> bool:
        """Starts one delivery to the receiver `name`, and returns whether it could.

        `load` counts the deliveries that are under way for each receiver.
        """
        receiver = self._receivers[name]
        # An idle receiver has a higher limit, so that silent ones cannot take all the threads.
        most = _MAX_AT_ONCE if load[name] else 2 * _MAX_AT_ONCE
        is_full = load[name] >= _MAX_FOR_ONE_RECEIVER
        # A full receiver still gets one new callback each second: behind a proxy, one path may be
        # silent while another answers.
        if len(self._under_way) >= most or (is_full and receiver.was_just_tried):
            return False
        delivery = self._outbox.claim(name, only_new=is_full or receiver.health.is_resting)
        if not delivery:
            return False
        if receiver.health.take_probe():
            receiver.tried_at = time.monotonic()
        load[name] += 1
        self._under_way[delivery] = threading.Event()
        try:
            start_thread(partial(self._run, delivery, on_done), "callback")
        except NoThread:
            del self._under_way[delivery]
            self._outbox.release([delivery])
            raise
        return True

    def renew(self) -> None:
        """Extends the leases of the deliveries that are under way."""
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
        except Exception as error:  # The delivery's lease will run out, and it will be tried again.
            events.unexpected(error, "delivering a callback")
        finally:
            self._under_way.pop(delivery).set()
            on_done()

    def _deliver(self, delivery: Delivery, report: JobReport) -> None:
        """Sends one callback, and records the outcome in the outbox and the receiver's health."""
        failures = self._reports.failures(report)
        cause = ""
        retry_after = 0.0
        try:
            self._require_settings(report.master, report.options)
            url = self._vault.unseal(delivery.sealed_url)
            url = join_credentials(url, self._vault.unseal(delivery.secret))
            # The timeout is short at first, for a quick retry. It grows, for a receiver that is
            # merely slow.
            self._send(url, report, failures, timeout=min(10 * delivery.attempt, 60))
        except TransientError as error:
            cause = str(error)
            retry_after = error.retry_after
        except InfoantError as error:
            cause = str(error)
        except Exception as error:
            cause = events.unexpected(error, "sending a callback")
        health = self._receivers[delivery.receiver].health
        if cause:
            health.failed(cause)
        else:
            health.succeeded()
        state = self._outbox.settle(delivery, cause, retry_after=retry_after)
        event = {
            DeliveryState.DELIVERED: events.callback_delivered,
            DeliveryState.PENDING: events.callback_retry,
            DeliveryState.ABANDONED: events.callback_abandoned,
        }[state]
        event(receiver=delivery.receiver, attempt=delivery.attempt, cause=cause or None)

"""Delivers the outbox's callbacks, each on a thread of its own so that none waits for another."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Protocol

from infoant import events
from infoant.errors import InfoantError
from infoant.fetch.errors import TransientError
from infoant.ledger.outbox import Delivery, DeliveryState, Outbox, join_credentials
from infoant.ledger.reports import ItemReport, JobReport, Reports
from infoant.ledger.vault import Vault

_MAX_AT_ONCE = 256
_MAX_FOR_ONE_RECEIVER = 8


class Send(Protocol):
    def __call__(
        self, url: str, report: JobReport, failures: list[ItemReport], *, timeout: float
    ) -> None:
        """Returns when the receiver has acknowledged; raises InfoantError otherwise."""


class CallbackDispatcher:
    def __init__(self, outbox: Outbox, reports: Reports, vault: Vault, send: Send) -> None:
        self._outbox = outbox
        self._reports = reports
        self._vault = vault
        self._send = send
        self._under_way: dict[Delivery, threading.Thread] = {}

    def dispatch(self, on_done: Callable[[], None]) -> None:
        """Starts the deliveries that are due."""
        while len(under_way := list(self._under_way)) < _MAX_AT_ONCE:
            load = Counter(delivery.receiver for delivery in under_way)
            busy = [receiver for receiver, count in load.items() if count >= _MAX_FOR_ONE_RECEIVER]
            if not (delivery := self._outbox.claim(busy)):
                return
            thread = threading.Thread(
                target=self._run, args=(delivery, on_done), name="callback", daemon=True
            )
            self._under_way[delivery] = thread
            thread.start()

    def renew(self) -> None:
        self._outbox.hold(list(self._under_way))

    def hand_over(self, grace: float) -> None:
        """Waits up to `grace` seconds for deliveries under way, then releases those left."""
        give_up_at = time.monotonic() + grace
        for thread in list(self._under_way.values()):
            thread.join(max(give_up_at - time.monotonic(), 0))
        self._outbox.hold(list(self._under_way), 0)

    def _run(self, delivery: Delivery, on_done: Callable[[], None]) -> None:
        try:
            report = self._reports.job(delivery.job_id)
            with events.in_session(report.session_id):
                self._deliver(delivery, report)
        except Exception as error:  # its lease runs out, and it is tried again
            events.unexpected(error, "delivering a callback")
        finally:
            del self._under_way[delivery]
            on_done()

    def _deliver(self, delivery: Delivery, report: JobReport) -> None:
        failures = self._reports.failures(report)
        cause, retry_after = "", 0.0
        try:
            url = join_credentials(delivery.url, self._vault.unseal(delivery.secret))
            # Short at first, for a quick retry; longer later, for a receiver that is merely slow.
            self._send(url, report, failures, timeout=min(10 * delivery.attempt, 60))
        except TransientError as error:
            cause, retry_after = str(error), error.retry_after
        except InfoantError as error:
            cause = str(error)
        except Exception as error:
            cause = events.unexpected(error, "sending a callback")
        event = {
            DeliveryState.DELIVERED: events.callback_delivered,
            DeliveryState.PENDING: events.callback_retry,
            DeliveryState.ABANDONED: events.callback_abandoned,
        }[self._outbox.settle(delivery, cause, retry_after=retry_after)]
        event(receiver=delivery.receiver, attempt=delivery.attempt, cause=cause or None)

import threading
import time

import pytest

from infoant.core.errors import InfoantError, NoThread
from infoant.core.timers import timers
from infoant.jobs.ledger.outbox import Outbox
from infoant.jobs.work import Outcome
from infoant.jobs.worker import callbacks
from infoant.jobs.worker.callbacks import CallbackDispatcher
from tests.support import wait_for


class Master:
    """Stands in for the sender. A receiver called "silent" answers once `go` is set."""

    def __init__(self, store):
        self.store, self.calls, self.errors, self.go = store, [], [], threading.Event()
        self.dispatcher = CallbackDispatcher(
            Outbox(store.database), store.reports, store.vault, self._send
        )

    def owe(self, url, session_id=1):
        job_id = self.store.accept(1, session_id, url)
        self.store.record(self.store.claim(job_id), Outcome.NOT_FOUND)
        return job_id

    def dispatch_until(self, condition):
        wait_for(lambda: self.dispatcher.dispatch(lambda: None) or condition())

    def delivered(self, job_id):
        self.dispatch_until(lambda: self.store.reports.job(job_id).callback_state == "delivered")
        return self.store.reports.job(job_id)

    def _send(self, url, report, failures, *, timeout):
        self.calls.append((url, report.status, len(failures), timeout))
        if "silent" in url:
            self.go.wait(30)
        if self.errors:
            raise self.errors.pop()


@pytest.fixture
def master(store):
    yield (master := Master(store))
    master.go.set()
    master.dispatcher.hand_over(grace=5)


def test_a_callback_is_sent_once_with_its_login(master):
    master.delivered(master.owe("http://user:pw@master/done"))
    assert master.calls == [("http://user:pw@master/done", -1, 1, 10)]


@pytest.mark.parametrize(
    ("error", "cause"), [(InfoantError("HTTP 500"), "HTTP 500"), (KeyError(), "KeyError")]
)
def test_a_failed_delivery_is_tried_again_with_more_time(master, error, cause):
    master.errors = [error]
    log = master.delivered(master.owe("http://master/done")).callback_log
    assert [timeout for *_, timeout in master.calls] == [10, 20]
    assert cause in log[0][2]


def test_a_silent_receiver_gets_eight_threads_and_holds_up_no_other(master, monkeypatch):
    monkeypatch.setattr(timers, "receiver_rest", 60)
    for session_id in range(12):
        master.owe(f"http://silent/done/{session_id}", session_id)
    master.delivered(master.owe("http://healthy/done", 99))
    wait_for(lambda: len(master.calls) >= 9)
    assert sum("silent" in url for url, *_ in master.calls) == 8


def test_renewing_keeps_a_slow_delivery_from_other_workers(master, store, monkeypatch):
    master.owe("http://silent/done")
    master.dispatch_until(lambda: master.calls)
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    master.dispatcher.renew()
    assert Outbox(store.database).claim("http://silent") is None


def test_a_delivery_that_outlasts_the_grace_goes_to_another_worker_at_once(master, store):
    job_id = master.owe("http://silent/done")
    master.dispatch_until(lambda: master.calls)
    master.dispatcher.hand_over(grace=0.05)
    assert Outbox(store.database).claim("http://silent").job_id == job_id


def test_a_delivery_whose_thread_did_not_start_is_not_stranded(master, no_threads):
    job_id = master.owe("http://master/done")
    with no_threads(), pytest.raises(NoThread):
        master.dispatcher.dispatch(lambda: None)
    master.dispatcher.renew()
    master.delivered(job_id)


def test_a_receiver_that_keeps_refusing_is_tried_slowly_but_a_new_callback_at_once(
    master, store, monkeypatch
):
    monkeypatch.setattr(timers, "receiver_rest", 600)
    monkeypatch.setattr(callbacks, "_FAILURES_TO_SLOW_DOWN", 4)
    for session_id in range(30):
        master.owe(f"http://master/done/{session_id}", session_id)
    with store.database.write() as connection:
        connection.exec_driver_sql("UPDATE outbox SET due_at = 1")
    master.errors = [InfoantError("refused")] * 99
    for _ in range(5):
        master.dispatcher.dispatch(lambda: None)
        master.dispatcher.hand_over(grace=30)
    assert 4 <= len(master.calls) <= 12  # with those that were under way at the fourth failure
    master.errors = []
    master.delivered(master.owe("http://master/new", 99))
    master.dispatch_until(lambda: store.reports.figures()["now"]["callbacks"] == 0)


def test_a_new_callback_passes_the_silent_ones_at_its_own_receiver(master):
    for session_id in range(60):
        master.owe(f"http://proxy/silent/{session_id}", session_id)
    master.dispatch_until(lambda: len(master.calls) >= 8)
    master.delivered(master.owe("http://proxy/healthy", 99))
    assert len(master.calls) <= 10

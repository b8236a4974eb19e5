import time

import pytest

from infoant.catalogue.target import Target
from infoant.core.errors import Superseded
from infoant.jobs.ledger.jobs import Submission
from infoant.jobs.work import NewItem
from infoant.watches.schedules import Schedules, change_claimed


@pytest.fixture
def schedules(store):
    return Schedules(store.database)


def last(schedules):
    return schedules.reports(["w"])["w"]


def test_of_two_who_saw_it_due_one_runs_it(schedules):
    seen = last(schedules)
    claim = schedules.claim(seen)
    assert not schedules.claim(seen)
    schedules.end(claim, "done", "")
    assert not schedules.claim(seen)


def test_many_missed_turns_are_one_run_and_a_request_is_another(schedules, monkeypatch):
    schedules.end(schedules.claim(last(schedules)), "", "")
    later = time.time() + 1000
    monkeypatch.setattr(time, "time", lambda: later)
    assert last(schedules).due_at(10) < time.time()
    schedules.end(schedules.claim(last(schedules)), "", "")
    assert last(schedules).due_at(10) == time.time() + 10
    schedules.request("w")
    assert last(schedules).due_at(10) == 0


def test_a_run_that_was_taken_over_adds_no_job_and_moves_no_offset(store, schedules):
    frozen = schedules.claim(last(schedules))
    schedules.change(frozen, state={"offset": 1}, free_at=0)
    assert schedules.claim(last(schedules)).state == {"offset": 1}
    job = Submission("", 1, [NewItem("lane", "0")], Target("embedded", "x"), 0, "")
    with pytest.raises(Superseded):
        store.ledger.accept(job, also=lambda db, _: change_claimed(db, frozen, state={"offset": 2}))
    assert not store.reports.jobs(limit=1)


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_watch_goes_on_after_the_clock_goes_back(schedules, monkeypatch, has_ended):
    claim = schedules.claim(last(schedules))
    if has_ended:
        schedules.end(claim, "", "")
    earlier = time.time() - 3600
    monkeypatch.setattr(time, "time", lambda: earlier)
    assert (last(schedules).is_running, last(schedules).due_at(10)) == (False, 0)
    schedules.end(schedules.claim(last(schedules)), "", "")
    assert last(schedules).due_at(10) == earlier + 10

import time
from functools import partial

import pytest

from infoant.catalogue.target import Target
from infoant.core.errors import Superseded
from infoant.jobs.ledger import misses as module
from infoant.jobs.ledger.jobs import Submission
from infoant.jobs.ledger.misses import Misses
from infoant.jobs.work import NewItem, Outcome

KEEP = {"keep_trying": ["lane"]}


@pytest.fixture
def misses(store):
    return Misses(store.database, store.vault, [100, 1000])


@pytest.fixture
def later(monkeypatch):
    now = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now() + seconds)


def end(store, count, outcome, session_id=1, **options):
    store.record(store.claim(store.accept(count, session_id, **KEEP | options)), outcome)


def waiting(store):
    return store.reports.figures()["now"]["misses"]


def begin(store, misses, due, session_id):
    items, options = [NewItem("lane", item) for item, _ in due.items], KEEP | {"is_retry": True}
    job = Submission("", session_id, items, misses.target_of(due), 0, "", options)
    store.ledger.accept(job, also=partial(misses.begin_try, due))
    return store.reports.jobs(limit=1)[0].id


@pytest.mark.parametrize("outcome", list(Outcome))
def test_only_what_may_yet_be_found_waits(store, outcome):
    end(store, 2, outcome)
    may_be_found = outcome in ("not_found", "network_error", "timeout", "database_error")
    assert waiting(store) == 2 * may_be_found


def test_items_that_a_deadline_cut_off_wait_too(store):
    store.ledger.cut_short(store.accept(3, **KEEP), Outcome.TIMEOUT, "late")
    assert waiting(store) == 3


def test_an_item_waits_once_for_each_database_until_any_job_finds_it(store):
    for session_id, dbname in enumerate("xxy"):
        end(store, 3, Outcome.NOT_FOUND, session_id, dbname=dbname)
    assert waiting(store) == 6
    end(store, 2, Outcome.STORED, 9, dbname="x")
    assert waiting(store) == 4


def test_each_delay_gives_one_try_by_one_worker(store, misses, later):
    end(store, 2, Outcome.NOT_FOUND)
    for too_soon, in_time in ((90, 110), (1100, 1120)):
        later(too_soon)
        assert not list(misses.due(10))
        later(in_time)
        [due] = misses.due(10)
        job_id = begin(store, misses, due, in_time)
        assert not list(misses.due(10))
        with pytest.raises(Superseded):
            begin(store, misses, due, -in_time)
        store.record(store.claim(job_id), Outcome.NOT_FOUND)
        with pytest.raises(Superseded):
            begin(store, misses, due, -in_time)
    misses.trim()
    assert (waiting(store), store.reports.figures()["misses"]["given_up"]) == (0, 2)
    assert len(store.reports.jobs(limit=10)) == 3


def test_the_fullest_database_loses_its_oldest_beyond_the_bound(store, misses, monkeypatch):
    monkeypatch.setattr(module, "MAX_MISSES", 10)
    end(store, 3, Outcome.NOT_FOUND, 1, dbname="small")
    end(store, 12, Outcome.NOT_FOUND, 2, dbname="large")
    assert (misses.trim(), waiting(store)) == (5, 10)
    due = Misses(store.database, store.vault, [0]).due(100)
    assert {each.database.name: len(each.items) for each in due} == {
        "embedded:small": 3,
        "embedded:large": 7,
    }


def test_the_password_is_kept_sealed_and_only_while_misses_wait(store, misses, later):
    target = Target("postgresql", "db", "host", 5432, "me", "hunter2")
    store.ledger.accept(Submission("", 1, [NewItem("lane", "0")], target, 0, "", KEEP))
    store.record(store.claim(1), Outcome.NOT_FOUND)
    later(200)
    [due] = misses.due(10)
    assert misses.target_of(due) == target
    assert "hunter2" not in str(due.database)
    store.record(store.claim(begin(store, misses, due, 2)), Outcome.STORED)
    with store.database.read() as connection:
        assert not connection.exec_driver_sql("SELECT * FROM miss_database").all()

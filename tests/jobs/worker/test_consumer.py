"""A consumer and its executors on a real ledger, with the claiming done by hand."""

import threading
from concurrent.futures import Future

import pytest

from infoant.core.errors import DatabaseUnusable, NoThread
from infoant.core.settings import Settings
from infoant.core.steps import Later
from infoant.jobs.ledger.quarantine import MAX_CRASHES, Quarantine
from infoant.jobs.work import Concurrency, Found, Kind, NewItem, Outcome, Result, Unread
from infoant.jobs.worker.consumer import Consumer
from infoant.jobs.worker.context import Broker, Failover, WorkerContext
from tests.support import wait_for


class StoresAll:
    def __init__(self, attempt):
        self.attempt = attempt

    def screen(self, items):
        return []

    def waiting_for(self, item):
        return "the test"

    def store(self, found):
        return [Result(each.item, Outcome.STORED) for each in found]


@pytest.fixture
def consumer(store):
    made = []

    def make(attempt=lambda item: Found(item, None), threads=2, jobs=100, steps=None, **kind):
        vars(work := StoresAll(attempt)).update(steps or {})
        kind = {"work": lambda *_: work} | kind
        parts = (
            store.leases,
            Broker(store.leases),
            Failover(),
            store.recorder,
            Quarantine(store.database),
        )
        context = WorkerContext(store.ledger, store.vault, *parts, ["lane"], lambda: None)
        kind = Kind("lane", concurrency=lambda _: Concurrency(threads, jobs=jobs), **kind)
        made.append(Consumer(kind, None, Settings(), context))
        return made[-1]

    yield make
    for executor in [executor for each in made for executor in each.executors]:
        executor.stop()


def finish(store, consumer, job_id):
    wait_for(lambda: consumer.claim() or store.reports.job(job_id).finished_at)
    return store.reports.job(job_id).progress


def test_it_runs_every_chunk_and_then_ends_the_executor(store, consumer):
    lane = consumer()
    assert finish(store, lane, store.accept(600)).counts == {"stored": 600}
    lane.claim()
    assert lane.executors == []


def test_it_claims_no_more_while_its_threads_are_behind(store, consumer):
    go = threading.Event()
    lane, job_id = consumer(lambda item: go.wait(30) and Found(item, None)), store.accept(1000)
    for _ in range(20):
        lane.claim()
    assert [len(each.leases) for each in lane.executors] == [1]
    go.set()
    assert finish(store, lane, job_id).counts == {"stored": 1000}


def test_a_waiting_item_holds_no_thread(store, consumer):
    answer = Future()

    def attempt(item):
        return Later(until=answer) if item.text == "0" and not answer.done() else Found(item, None)

    lane, job_id = consumer(attempt, threads=1), store.accept(5)
    lane.claim()
    wait_for(lambda: store.reports.job(job_id).progress.counts["stored"] == 4)
    answer.set_result(None)
    assert finish(store, lane, job_id).counts == {"stored": 5}


def test_a_bug_in_one_attempt_fails_only_that_item(store, consumer):
    lane = consumer(lambda item: Found(item, 1 / int(item.text)))
    progress = finish(store, lane, store.accept(3))
    assert progress.counts == {"stored": 2, "crashed": 1}
    assert "ZeroDivisionError" in progress.message


def unread(read, size=100):
    """Gives an `attempt` that leaves each item to be read by `read`, after a first stage."""

    def stages(item):
        yield
        return read(item)

    return lambda item: Unread(item, lambda: stages(item), size)


@pytest.mark.parametrize("size", [100, 2**16, 2**20])
def test_a_bug_in_reading_fails_only_that_item(store, consumer, size):
    lane = consumer(unread(lambda item: Found(item, 1 / int(item.text)), size))
    progress = finish(store, lane, store.accept(300))
    assert progress.counts == {"stored": 299, "crashed": 1}
    assert "(ZeroDivisionError) while reading an item" in progress.message


def test_what_reading_settles_does_not_wait_for_the_database(store, consumer):
    is_up = threading.Event()
    attempt = unread(lambda it: Found(it, None) if it.position % 2 else Result(it, Outcome.SKIPPED))
    lane = consumer(attempt, 1, steps={"store": lambda found: is_up.wait(30) and stored(found)})
    job_id = store.accept(10)
    lane.claim()
    wait_for(lambda: store.reports.job(job_id).progress.counts["skipped"])
    is_up.set()
    assert finish(store, lane, job_id).counts == {"stored": 5, "skipped": 5}


def test_few_bytes_stay_unread_while_the_database_is_stalled(store, consumer):
    is_stalled, is_up, read = threading.Event(), threading.Event(), []
    fetch = unread(lambda item: read.append(item.text) or Found(item, None), 2**16)

    def attempt(item):
        assert item.position == 0 or is_stalled.wait(30)
        return fetch(item)

    def stall(found):
        is_stalled.set()
        return is_up.wait(30) and stored(found)

    lane = consumer(attempt, steps={"store": stall})
    job_id = store.accept(250)
    lane.claim()
    wait_for(lambda: (250 - len(read)) * 2**16 < 4 * 2**20)
    is_up.set()
    assert finish(store, lane, job_id).counts == {"stored": 250}
    assert len(read) == 250


def stored(found):
    return [Result(each.item, Outcome.STORED) for each in found]


@pytest.mark.parametrize(
    "steps",
    [
        {"screen": lambda items: [item for item in items if 1 / int(item.text) < 0]},
        {"store": lambda found: stored(each for each in found if 1 / int(each.item.text))},
        {"store": lambda found: stored(each for each in found if each.item.text != "0")},
        {"attempt": lambda item: Found(item, None) if item.text != "0" else None},
        {"attempt": lambda item: Result(item, Outcome.STORED if item.text != "0" else "odd")},
    ],
    ids=["screen", "store", "no result", "no answer", "recording"],
)
def test_a_bug_in_any_step_fails_only_the_item_that_meets_it(store, consumer, steps):
    assert finish(store, consumer(steps=steps), store.accept(9)).counts == {
        "stored": 8,
        "crashed": 1,
    }


@pytest.mark.parametrize("part", ["work", "read_payload", "is_decisive"])
def test_a_bug_in_a_kind_ends_the_job(store, consumer, part):
    progress = finish(store, consumer(**{part: lambda *_: 1 / 0}), store.accept(300))
    assert (progress.status, progress.counts) == (-2, {"crashed": 300})


def test_a_passing_shortage_of_memory_or_threads_fails_nothing(store, consumer, no_threads):
    shortages = {"attempt": [MemoryError()], "store": [MemoryError()]}

    def after_shortage(step, answer):
        if shortages[step]:
            raise shortages[step].pop()
        return answer

    steps = {"store": lambda found: after_shortage("store", stored(found))}
    lane = consumer(lambda item: after_shortage("attempt", Found(item, None)), steps=steps)
    job_id = store.accept(1)
    with no_threads(), pytest.raises(NoThread):
        lane.claim()
    assert finish(store, lane, job_id).counts == {"stored": 1}
    assert not store.reports.figures()["chunks"]


def test_a_full_queue_leaves_room_for_other_masters_databases_and_sizes(store, consumer):
    lane = consumer(lambda _: Later(60), jobs=2)
    for session_id in range(5):
        store.accept(1001, session_id)
    store.accept(1001, 5, master="other")
    store.accept(1001, 6, dbname="other")
    store.accept(1, 7)
    lane.claim()
    assert [each.job.session_id for each in lane.executors] == [7, 0, 5, 6, 1]


def test_an_item_for_an_unknown_lane_fails_the_item_that_found_it(store, consumer):
    lane = consumer(lambda item: Result(item, None, follow=[NewItem("typo", "")]))
    assert "has the lane typo" in finish(store, lane, store.accept(1)).message


def test_an_unusable_database_ends_the_job(store, consumer):
    def attempt(_):
        raise DatabaseUnusable("it is gone")

    progress = finish(store, consumer(attempt), store.accept(3))
    assert (progress.status, progress.causes["database_error"]) == (-3, "it is gone")


def test_a_disabled_kind_hands_its_chunks_back(store, consumer):
    enabled = [True]
    lane, job_id = consumer(lambda _: Later(60), is_enabled=lambda _: enabled[0]), store.accept(3)
    lane.claim()
    assert store.claim(job_id) is None
    enabled[0] = False
    lane.claim()
    assert (lane.executors, len(store.claim(job_id).open_items)) == ([], 3)


def test_a_cancelled_job_is_told_to_stop(store, consumer):
    lane, job_id = consumer(lambda _: Later(60)), store.accept(3)
    lane.claim()
    [executor] = lane.executors
    store.ledger.cut_short(job_id, Outcome.CANCELLED, "enough")
    lane.review_jobs()
    lane.claim()
    assert (executor.job.stopped.is_set(), lane.executors) == (True, [])


def test_a_review_that_fails_is_made_again(store, consumer, monkeypatch):
    lane, job_id = consumer(lambda _: Later(60)), store.accept(3)
    lane.claim()
    store.ledger.cut_short(job_id, Outcome.CANCELLED, "enough")
    lane.review_jobs()
    with monkeypatch.context() as patch:
        patch.setattr(store.leases, "running", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            lane.claim()
    lane.claim()
    assert lane.executors == []


@pytest.mark.parametrize(("crash_counts", "crashed"), [(MAX_CRASHES - 1, 0), (MAX_CRASHES, 1)])
def test_only_an_item_with_all_its_crashes_is_given_up(store, consumer, crash_counts, crashed):
    job_id = store.accept(3)
    for _ in range(crash_counts):
        Quarantine(store.database).begin(store.claim(job_id), 1, isolated=True)
        store.expire_leases()
    counts = finish(store, consumer(), job_id).counts
    assert (counts["stored"], counts["crashed"]) == (3 - crashed, crashed)

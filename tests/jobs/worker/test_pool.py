import threading
import time
from concurrent.futures import Future

from infoant.jobs.worker.pool import FairThreadPool
from tests.support import wait_for


class Source:
    """Notes each item as it starts, and holds its thread until `go` is set."""

    groups = ()

    def __init__(self, log=None, *, held=False):
        self.started = [] if log is None else log
        self.go = threading.Event()
        if not held:
            self.go.set()

    def attempt(self, item):
        self.started.append(item)
        self.go.wait(30)


def pool(size, share=None, on_low_backlog=lambda: None):
    return FairThreadPool(size, share or size, on_low_backlog)


def settled(log, count):
    """The log once it has `count` entries, and any more have had time to come."""
    wait_for(lambda: len(log) >= count)
    time.sleep(0.1)
    return list(log)


def test_no_more_items_run_than_there_are_threads():
    source = Source(held=True)
    pool(3).submit(source, range(10))
    assert len(settled(source.started, 3)) == 3
    source.go.set()
    assert sorted(settled(source.started, 10)) == list(range(10))


def test_a_source_at_its_share_leaves_threads_for_another():
    threads, slow, quick = pool(4, share=2), Source(held=True), Source()
    threads.submit(slow, range(10))
    assert len(settled(slow.started, 2)) == 2
    threads.submit(quick, "abc")
    assert sorted(settled(quick.started, 3)) == ["a", "b", "c"]
    assert threads.backlog(slow) == 8
    slow.go.set()


def test_sources_take_turns():
    threads, blocker, log = pool(1), Source(held=True), []
    threads.submit(blocker, "x")
    wait_for(lambda: blocker.started)
    threads.submit(Source(log), "abc")
    threads.submit(Source(log), "12")
    blocker.go.set()
    assert "".join(settled(log, 5)) == "a1b2c"


def test_a_new_item_does_not_wait_behind_many_that_have_resumed():
    class SlowToRead(Source):
        def attempt(self, item):
            if item not in fetching:
                fetching.add(item)
                return fetched
            self.started.append(item)
            if len(self.started) == 1:
                threads.submit(Source(log), ["new"])
            time.sleep(0.02)
            return None

    threads, log, fetching, fetched = pool(1, share=10), [], set(), Future()
    threads.submit(SlowToRead(log), range(10))
    wait_for(lambda: len(fetching) == 10)
    fetched.set_result(None)
    assert settled(log, 11).index("new") == 1


def test_a_delayed_item_holds_no_thread_and_runs_when_due():
    threads, source, began = pool(1), Source(), time.monotonic()
    threads.submit(source, ["late"], after=0.5)
    threads.submit(source, ["now"])
    wait_for(lambda: len(source.started) == 2)
    assert source.started == ["now", "late"]
    assert time.monotonic() - began >= 0.5


def test_an_isolated_item_runs_while_no_other_does():
    threads, log = pool(4), []
    before, suspect = Source(log, held=True), Source(log, held=True)
    threads.submit(before, ["before"])
    wait_for(lambda: log)
    threads.submit(suspect, ["suspect"], isolated=True)
    threads.submit(Source(log), ["after"])
    assert settled(log, 1) == ["before"]
    before.go.set()
    assert settled(log, 2) == ["before", "suspect"]
    suspect.go.set()
    assert settled(log, 3) == ["before", "suspect", "after"]


def test_cancelling_drops_all_of_one_sources_waiting_items():
    threads, cancelled, other = pool(1), Source(held=True), Source()
    threads.submit(cancelled, "ab")
    wait_for(lambda: cancelled.started)
    threads.submit(cancelled, "c", after=0.01)
    threads.submit(cancelled, "d", isolated=True)
    threads.submit(other, "e", after=0.05)
    threads.cancel(cancelled)
    cancelled.go.set()
    assert settled(other.started, 1) == ["e"]
    assert cancelled.started == ["a"]


def test_it_asks_for_more_before_the_backlog_runs_out():
    source, started_when_asked = Source(), []
    threads = pool(1, on_low_backlog=lambda: started_when_asked.append(len(source.started)))
    threads.submit(source, range(100))
    settled(source.started, 100)
    assert started_when_asked == [67]


def test_threads_that_could_not_be_started_are_made_up_for(no_threads):
    threads, source = pool(3), Source(held=True)
    with no_threads():
        threads.submit(source, range(10))
    threads.start_threads()
    assert len(settled(source.started, 3)) == 3
    source.go.set()

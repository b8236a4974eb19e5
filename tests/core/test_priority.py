"""The crawl pauses for a call, but no call can stop it."""

import threading

from infoant.core import priority as module
from infoant.core.priority import Priority


def giving_way(priority):
    thread = threading.Thread(target=priority.give_way, daemon=True)
    thread.start()
    return thread


def test_a_thread_waits_until_the_call_is_answered_and_not_for_the_next(monkeypatch):
    monkeypatch.setattr(module, "_LONGEST_PAUSE_SECONDS", 600)
    monkeypatch.setattr(module, "_PAUSE_SHARE", 1e-6)
    priority = Priority()
    with priority.for_call():
        waiting = giving_way(priority)
        waiting.join(0.05)
        assert waiting.is_alive()
    with priority.for_call():
        for thread in (waiting, giving_way(priority)):
            thread.join(30)
            assert not thread.is_alive()


def test_a_call_that_hangs_pauses_the_crawl_only_briefly():
    priority = Priority()
    with priority.for_call():
        waiting = giving_way(priority)
        waiting.join(30)
        assert not waiting.is_alive()

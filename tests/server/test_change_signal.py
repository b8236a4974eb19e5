import threading

from infoant.server.change_signal import ChangeSignal
from tests.support import wait_for


def test_every_subscriber_hears_a_signal():
    signal, heard = ChangeSignal(), [threading.Event() for _ in range(3)]
    for each in heard:
        signal.subscribe(each.set)

    def all_hear_one():
        """A subscriber that is not scheduled in time may miss one, so this is tried again."""
        for each in heard:
            each.clear()
        signal.send()
        return all(each.wait(1) for each in heard)

    wait_for(all_hear_one)


def test_sending_never_waits_for_a_subscriber():
    signal, heard = ChangeSignal(), threading.Event()
    for _ in range(10_000):
        signal.send()
    signal.subscribe(heard.set)
    assert heard.wait(30)

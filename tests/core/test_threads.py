import threading
from unittest import mock

from infoant.core.threads import StartWatchdog, start_thread


def test_the_watchdog_tells_a_start_that_never_returns():
    watchdog, looks = StartWatchdog(looks=3), []
    with mock.patch.object(
        threading.Thread, "start", lambda _: looks.extend(watchdog.is_stuck() for _ in range(3))
    ):
        start_thread(print, "stuck")
    assert looks == [False, False, True]
    assert not watchdog.is_stuck()

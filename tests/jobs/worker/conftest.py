import contextlib
import threading
from unittest import mock

import pytest


@pytest.fixture
def no_threads():
    """Gives a context in which no thread starts, as under a cap on memory."""

    @contextlib.contextmanager
    def no_threads():
        error = RuntimeError("can't start new thread")
        with mock.patch.object(threading.Thread, "start", side_effect=error):
            yield

    return no_threads

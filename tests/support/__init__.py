"""Real parts for the tests, all on loopback."""

import itertools
import os
import shutil
import socket
import time
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
SAMPLES = PROJECT.parent / "shared" / "samples"

needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"there is no folder {SAMPLES}")


def missing(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(name, package, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or missing(f"{name} is not installed (Debian: {package})")


def wait_for(condition, seconds=30):
    give_up_at = time.monotonic() + seconds
    while True:
        began = time.thread_time()
        if value := condition():
            return value
        assert time.monotonic() < give_up_at, f"still not so after {seconds} s"
        time.sleep(0.02 + 4 * (time.thread_time() - began))  # leaves the cores to the service


def free_port():
    """One that no earlier test had: a shared service remembers a site by its host and port."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    own = _PORTS[worker :: int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))]
    while True:
        port = own[next(_port_index) % len(own)]
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


# Above those that Chromium refuses, and below those that outgoing connections take.
_PORTS = range(11_000, 32_000)
_port_index = itertools.count(os.getpid())

import subprocess
import sys
import threading
import time
from functools import partial

import pytest

from infoant.fetch.errors import Cancelled
from infoant.fetch.file_gate import FileGate
from infoant.fetch.limits import HostLimits


def never():
    return False


def after(seconds):
    moment = time.monotonic() + seconds
    return lambda: time.monotonic() > moment


def test_a_killed_process_gives_its_permit_back(tmp_path):
    script = f"""
import pathlib, time
from infoant.fetch.file_gate import FileGate
from infoant.fetch.limits import HostLimits
limits = HostLimits(lambda host: FileGate(pathlib.Path({str(tmp_path)!r}), 1, host), rate=0)
with limits.permit("host", "job", lambda: False):
    print(flush=True)
    time.sleep(60)
"""
    limits = HostLimits(partial(FileGate, tmp_path, 1), rate=0)
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(Cancelled), limits.permit("host", "job", after(0.2)):
            pass
        with limits.permit("another host", "job", after(5)):
            holder.kill()
    with limits.permit("host", "job", after(5)):
        assert holder.returncode == -9


def test_waiting_jobs_take_turns(tmp_path):
    limits, order = HostLimits(partial(FileGate, tmp_path, 1), rate=0), []

    def request(job):
        with limits.permit("host", job, never):
            order.append(job)

    threads = [threading.Thread(target=request, args=[job]) for job in ["large"] * 8 + ["small"]]
    with limits.permit("host", "holder", never):
        for thread in threads:
            thread.start()
            time.sleep(0.03)
    for thread in threads:
        thread.join()
    assert order.index("small") <= 2

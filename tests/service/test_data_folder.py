"""The disk, the key and the ledger fail under a running service."""

import os
import signal
import stat
import threading

import pytest
import requests

from tests.support import wait_for
from tests.support.disks import Disk
from tests.support.torrents import torrent, torrents
from tests.support.web import hang


def health(service):
    return requests.get(f"{service.base}/healthz", timeout=30)


def replace_workers(service):
    old = service.workers()
    for pid in old:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: set(service.workers()).isdisjoint(old))


def test_jobs_wait_for_a_full_disk_and_health_shows_it(stack, tmp_path, serve, cache):
    disk = stack.enter_context(Disk(tmp_path / "data", 64))
    service, go = serve(workers=1), threading.Event()
    for _ in range(30):  # so that the ledger has room of its own to reuse
        service.submit(["junk"], callbackAddr="")
    batch = cache.add(*torrents(600))
    for infohash in batch:  # held, so that the first write to fail is the catalogue's
        cache.script[infohash] = [lambda handler: go.wait() and cache.answer(handler)]
    session_id = service.submit(batch)
    wait_for(lambda: cache.seen)
    with disk.full():
        go.set()
        wait_for(lambda: len(service.events("store.retry")) > 3)
        assert "No space left" in wait_for(lambda: not (now := health(service)).ok and now.text)
        assert health(service).status_code == 503
    callback = service.receiver.wait(session_id)
    assert (callback["status"], callback["stored"]) == (0, 600)
    assert service.rows("SELECT DISTINCT hits FROM torrent") == [{"hits": 1}]
    wait_for(lambda: health(service).ok)


def test_a_deleted_key_is_still_every_workers_and_comes_back(serve, receiver):
    service = serve(workers=1)
    key = (path := service.folder / "data/secret.key").read_text()
    path.unlink()
    replace_workers(service)
    service.crawl(["junk"], callbackAddr=receiver.url.replace("//", "//me:secret@"))
    wait_for(lambda: service.events("key.restored"))
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (key, 0o600)


def test_a_new_key_beside_sealed_jobs_is_logged(serve, cache, receiver):
    service, cache.always = serve(workers=1), hang
    sealed = service.submit([torrent().hash], callbackAddr=f"{receiver.url}/?token=hush")
    service.kill()
    (path := service.folder / "data/secret.key").unlink()
    assert service.command("jobs", sealed, "--cancel").returncode == 0
    assert not path.exists()
    service.start()
    [(level, line)] = service.events("key.replaced")
    assert (level, "sealedJobs=1" in line) == ("ERROR", True)
    assert service.crawl(["junk"], callbackAddr=f"{receiver.url}/?token=new")["status"] == -2


@pytest.mark.parametrize("pattern", ["ledger.sqlite3", "ledger.sqlite3*"])
def test_a_deleted_ledger_is_logged_and_made_anew(serve, cache, pattern):
    service = serve()
    service.crawl(["junk"])
    old = service.workers()
    for path in (service.folder / "data").glob(pattern):
        path.unlink()
    wait_for(lambda: set(service.workers()).isdisjoint(old))
    assert service.crawl(cache.add(torrent()))["stored"] == 1
    assert len(service.soap.jobs()) == len(service.events("ledger.lost")) == 1
    modes = {stat.S_IMODE(each.stat().st_mode) for each in service.folder.glob("data/ledger.*")}
    assert (modes, "no such table" in service.log) == ({0o600}, False)

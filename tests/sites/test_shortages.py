"""A worker starts an item again after a shortage of memory, and abandons its first attempt."""

import gc
import threading
from concurrent.futures import Future
from unittest.mock import Mock

import pytest

from infoant.jobs.work import Found, Item, Outcome, Result
from infoant.net.fetcher import Document
from infoant.net.health import HealthPolicy, RemoteHealth
from infoant.sites.backlog import Backlog
from infoant.sites.crawl import SiteCrawl
from infoant.sites.downloads import Downloads
from infoant.sites.fetcher import Gone
from infoant.sites.items import PagePayload
from infoant.sites.memory import Remembered
from infoant.sites.scope import CrawlRequest
from infoant.videos.crawl import VideoCrawl
from infoant.videos.rows import VideoRow
from tests.support.torrents import torrent

URL = "http://site.invalid/page"


def job():
    options = CrawlRequest(start_urls=[URL], max_depth=3, max_pages=0).job_options()
    return Mock(options=options, accepted_at=0, has_taken=lambda _: False)


def pages(*answers):
    """A page fetcher that gives or raises these in turn."""
    answer = Mock(side_effect=answers)

    def get(*_, **__):
        yield from ()
        return answer()

    return Mock(get=get)


def attempt_twice(work, item):
    with pytest.raises(MemoryError):
        work.attempt(item)
    item.notes = None
    return work.attempt(item)


def test_a_video_keeps_its_row():
    item = Item(0, 0, "7")
    missing = Result(item, Outcome.NOT_FOUND)
    catalogue = Mock(read=Mock(return_value={7: [VideoRow(URL, "")]}))
    work = VideoCrawl(job(), catalogue, Mock(), pages(MemoryError, missing), Mock())
    assert work.screen([item]) == []
    assert attempt_twice(work, item) is missing


def test_a_page_keeps_what_the_last_crawl_knew_of_it():
    item = Item(0, 0, URL, PagePayload(1))
    memory = Mock(recall=lambda *_: {item: Remembered(records_hash="of its record", live=1)})
    fetcher = pages(MemoryError, Gone(item, Outcome.NOT_FOUND))
    work = SiteCrawl(job(), Mock(), memory, fetcher, Mock())
    work.screen([item])
    [visit] = attempt_twice(work, item).value.visits
    assert visit.records.records_hash == "of its record"


def test_a_download_keeps_its_address():
    item, file = Item(0, 0, URL), torrent()
    document, found = Document(URL, {}, file.data), Found(item, None)

    def stages():
        yield
        return found

    reader = Mock(read=Mock(side_effect=[MemoryError, stages()]))
    work = Downloads(job(), Mock(), pages(document, document), Mock(), reader)
    assert (attempt_twice(work, item), item.text) == (found, file.hash)


def test_the_garbage_collector_may_end_a_request_while_the_backlog_is_locked(monkeypatch):
    backlog, waits = Backlog(1, RemoteHealth(HealthPolicy())), []

    def request():
        with backlog.request():
            yield

    def future_after_collecting():
        garbage = [held.pop()]
        garbage.append(garbage)
        del garbage
        gc.collect()
        return Future()

    held = [request()]
    next(held[0])
    monkeypatch.setattr("infoant.sites.backlog.Future", future_after_collecting)
    thread = threading.Thread(target=lambda: waits.extend(backlog.wait_for_room()), daemon=True)
    thread.start()
    thread.join(30)
    assert (thread.is_alive(), waits) == (False, [])

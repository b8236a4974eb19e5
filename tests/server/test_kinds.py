"""A new source, and a new kind of item, each take one class and one registration."""

import pytest

from infoant.api.service import Call, crawl_items, new_session_id
from infoant.catalogue.target import Target
from infoant.core.settings import Settings
from infoant.jobs.ledger.vault import Vault
from infoant.jobs.work import Cap, Found, Kind, NewItem, Outcome, Result
from infoant.profiles.loading import Profiles
from infoant.server.app import App
from infoant.server.kinds import KINDS, SOURCES
from infoant.server.paths import Paths
from infoant.torrents.metadata.envelope import open_envelope
from infoant.torrents.sources.protocol import Missed, Offer, Source
from tests.support import wait_for
from tests.support.catalogues import RULES
from tests.support.service import sqlite_rows
from tests.support.torrents import torrent, torrents, unknown_hash


@pytest.fixture
def run_job(tmp_path, cache, stack):
    """Runs items in an app of this process, which has what the test has registered."""
    kinds, sources, paths = list(KINDS), list(SOURCES), Paths.within(tmp_path)

    def run(items):
        paths.create()
        settings = Settings(data_dir=tmp_path, caches=[cache.template], dht_bootstrap=[])
        app = App(settings, paths, RULES, Profiles(()), Vault("key"))
        app.start()
        stack.callback(app.stop)
        call = Call(app.service, "")
        session_id = call.submit(
            Target("embedded", "catalogue"), items, new_session_id(), {}
        ).session_id
        wait_for(lambda: call.job(session_id).finished_at)
        return call.job(session_id).progress, call.items(call.job(session_id), "failed", 0, 0)

    yield run
    KINDS[:], SOURCES[:] = kinds, sources


def test_a_new_source_of_torrents(run_job, cache, tmp_path):
    (on_shelf, cached), mislabelled = torrents(2), unknown_hash()
    shelf = {on_shelf.hash: on_shelf.data, mislabelled: torrent("decoy").data}
    shelf[cached.hash] = b"junk"

    class Shelf(Source):
        name = "shelf"

        def find(self, infohash, job):
            data = shelf.get(infohash)
            return Offer(open_envelope(data), self.name) if data else Missed(reason="not shelved")

    SOURCES.insert(0, lambda _: Shelf())

    _, [failure] = run_job(crawl_items([on_shelf.hash, *cache.add(cached), mislabelled]))
    rows = sqlite_rows(tmp_path / "catalogues/catalogue.sqlite3", "SELECT * FROM torrent")
    assert {row["infohash"]: row["source"] for row in rows} == {
        on_shelf.hash: "shelf",
        cached.hash: f"127.0.0.1:{cache.server_port}",
    }
    assert not cache.asked(on_shelf.hash)
    assert (failure.item, failure.outcome) == (mislabelled, "not_found")
    assert failure.reason.startswith("shelf: the answer is a different torrent; 127.0.0.1")


def test_a_new_kind_of_item(run_job):
    stored = []

    class Counting:
        def screen(self, items):
            return []

        def attempt(self, item):
            return Found(item, int(item.text))

        def waiting_for(self, item):
            return "nothing"

        def store(self, found):
            stored.extend(each.value for each in found)
            return [
                Result(each.item, Outcome.STORED, follow=[number(each.value + 1)]) for each in found
            ]

    def number(value):
        return NewItem("numbers", str(value), key=bytes([value]))

    KINDS.append(Kind("numbers", lambda *_: Counting(), cap=Cap("numbers", 5)))

    progress, _ = run_job([number(1)])
    assert stored == [1, 2, 3, 4, 5]
    assert progress.message == "5 items: 5 stored. The cap of 5 numbers was met"

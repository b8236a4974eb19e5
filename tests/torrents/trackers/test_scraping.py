import json
import random
import socket
from threading import Event
from types import SimpleNamespace
from urllib.parse import parse_qs, quote, urlsplit

import pytest
import requests
from bencodepy import encode as bencode

from infoant.api.search import Search
from infoant.catalogue.tables import utc_now
from infoant.core.errors import BadSetting
from infoant.core.settings.loading import load_settings
from infoant.torrents.trackers.batching import BatchingTracker
from infoant.torrents.trackers.counts import Counts, due_torrents, write_counts
from tests.support import free_port, wait_for
from tests.support.catalogues import pools, store
from tests.support.databases import sqlite
from tests.support.service import infoant
from tests.support.torrents import hashes, torrent, torrents
from tests.support.trackers import OpenTracker
from tests.support.web import reply

COUNTS = "SELECT infohash, seeders, leechers FROM torrent WHERE counted_at IS NOT NULL"


@pytest.fixture
def filled(stack, tmp_path):
    """A catalogue of 120 public torrents, and then a private one."""
    db = stack.enter_context(sqlite(tmp_path))
    public, private = torrents(120), torrent(info={"private": 1})
    stack.callback((catalogue := pools().check(db.target)).close)
    store(catalogue, [*public, private])
    db.public, db.private = hashes(public), private.hash
    db.scrape = lambda *trackers, **settings: infoant(
        tmp_path, "scrape", "--db", db.option, trackers=",".join(trackers), **settings
    )
    return db


@pytest.mark.parametrize("protocol", ["udp", "http"])
def test_a_real_tracker_gives_the_counts(filled, protocol):
    first, last = filled.public[0], filled.public[-1]
    with OpenTracker([first, last, filled.private]) as tracker:
        tracker.announce(first, seeders=3, leechers=1)
        tracker.announce(filled.private, seeders=1)
        assert "120 torrents counted; 1 with" in filled.scrape(getattr(tracker, protocol)).stdout
        tracker.announce(last, leechers=2)
        result = filled.scrape(f"udp://127.0.0.1:{free_port()}", getattr(tracker, protocol))
    assert (result.returncode, "was left out: connection refused" in result.stderr) == (0, True)
    counts = {infohash: tuple(rest) for infohash, *rest in filled.rows(COUNTS)}
    assert counts == dict.fromkeys(filled.public, (None, None)) | {first: (3, 1), last: (0, 2)}


def tracker_of(web, seeders, *, reads=50, refuses_over=50, picks=list):
    """An HTTP tracker that knows `seeders`, by hash, and takes only so many hashes at once."""

    def answer(handler):
        query = parse_qs(urlsplit(handler.path).query, encoding="latin-1")
        asked = [each.encode("latin-1") for each in query["info_hash"]]
        known = [each for each in picks(asked)[:reads] if each.hex() in seeders]
        files = {each: {"complete": seeders[each.hex()], "downloaded": 1} for each in known}
        handler.reply(414 if len(asked) > refuses_over else 200, bencode({"files": files}))

    return web(answer)


def seeders_in(db):
    return {infohash: seeders for infohash, seeders, _ in db.rows(COUNTS) if seeders is not None}


@pytest.mark.parametrize("limit", [{"reads": 10}, {"reads": 1}, {"refuses_over": 20}, {}])
@pytest.mark.parametrize("step", [1, 7])
def test_a_tracker_gets_requests_as_long_as_it_takes(filled, web, limit, step):
    public = filled.rows("SELECT infohash FROM torrent WHERE NOT private ORDER BY id DESC")
    seeders = {each: number for number, (each,) in enumerate(public[::step])}
    tracker = tracker_of(web, seeders, **limit)
    assert filled.scrape(f"{tracker.url}/announce/KEY").returncode == 0
    assert seeders_in(filled) == seeders
    assert all(each.path.startswith("/scrape/KEY?") for each in tracker.seen)
    assert len(tracker.seen) < 120 / min(limit.values(), default=50) * 2 + 60


def test_a_tracker_may_pick_any_of_a_requests_hashes(filled, web):
    seeders = dict.fromkeys(filled.public[5:-5], 7)
    filled.scrape(tracker_of(web, seeders, reads=10, picks=lambda asked: asked[::-1]).url)
    assert seeders_in(filled) == seeders


def test_a_tracker_that_reads_only_the_first_hashes_may_know_none_of_those(filled, web):
    public = filled.rows("SELECT infohash FROM torrent WHERE NOT private ORDER BY id DESC")
    seeders = {each: 7 for number, (each,) in enumerate(public) if number % 50 >= 10}
    filled.scrape(tracker_of(web, seeders, reads=10).url)
    assert seeders_in(filled) == seeders


@pytest.mark.parametrize("cap", [1, 2, 5, 8, 32, 40])
def test_any_cap_is_found_by_the_first_torrent_that_a_tracker_knows(cap):
    asked = [f"{number:040x}" for number in range(600)]
    for seed in range(20):
        known = {asked[0], *random.Random(seed).sample(asked, 60)}
        tracker = SimpleNamespace(
            scrape=lambda some, known=known: {e: Counts(1, 0) for e in some[:cap] if e in known},
            close=None,
        )
        assert BatchingTracker(tracker, 0, Event()).scrape(asked).keys() == known


def test_a_count_stays_while_the_tracker_that_gave_it_is_away(filled, web):
    one, other = filled.public[-2:]
    of_large, of_small = {one: 500}, {one: 3, other: 9}
    large, small = tracker_of(web, of_large), tracker_of(web, of_small)
    filled.scrape(large.url, small.url)
    answer, large.answer = large.answer, reply(503)
    of_small[other] = 0
    filled.scrape(large.url, small.url)
    assert seeders_in(filled) == {one: 500, other: 0}
    large.answer = answer
    of_large.clear()
    del of_small[other]
    filled.scrape(large.url, small.url)
    assert seeders_in(filled) == {one: 3}


def test_hashes_go_in_batches_and_a_private_one_never(filled, web):
    tracker = web(reply(200, b"d5:filesdee"))
    result = filled.scrape(f"{tracker.url}/hush/announce.php?passkey=hush", log_level="debug")
    assert all(each.path.startswith("/hush/scrape.php?passkey=hush&") for each in tracker.seen)
    # Each empty answer is checked with five smaller requests.
    assert [each.path.count("info_hash=") for each in tracker.seen[::6]] == [50, 50, 20]
    assert not any(quote(bytes.fromhex(filled.private), safe="") in e.path for e in tracker.seen)
    assert "hush" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (reply(200, b"d14:failure reason6:bannede"), "it says: banned"),
        (reply(200, b"<html>"), "its answer is not a tracker's"),
        (reply(200, b"d5:filesi1ee"), "its answer is not a tracker's"),
        (reply(200, b"d1:a0:-5:e"), "its answer is not a tracker's"),
        (reply(429), "HTTP 429"),
        (None, "no answer within 0.4 s"),
    ],
)
def test_a_tracker_that_fails_is_named_and_nothing_is_stored(filled, web, stack, answer, cause):
    silent = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    silent.bind(("127.0.0.1", 0))
    url = web(answer).url if answer else f"udp://127.0.0.1:{silent.getsockname()[1]}"
    result = filled.scrape(url, fetch_timeout=5 if answer else 0.2, retries=1)
    assert (result.returncode, filled.rows(COUNTS)) == (1, [])
    assert f"no tracker answers: {url}: {cause}" in result.stderr


def test_the_newest_and_the_most_hit_go_first_and_the_uncounted_are_listed_last(catalogue):
    for each in (some := [torrent(f"word {n}") for n in range(8)]):
        store(catalogue, [each])
    store(catalogue, some[2:3])
    due = catalogue.read(lambda db: due_torrents(db, utc_now(), 2))
    assert list(due.values()) == [some[2].hash, some[7].hash]
    counts = dict(zip(due, [Counts(5, 1), Counts(0, 0)], strict=True))
    catalogue.write(lambda db: write_counts(db, counts))
    for text in ("", "word"):
        found = Search.read(text, order="seeders", limit=3).run(catalogue).torrents
        assert [(each["name"], each["seeders"]) for each in found] == [
            ("word 2", 5),
            ("word 7", 0),
            ("word 6", None),
        ]


def test_the_service_counts_by_itself_and_shows_it_everywhere(serve, cache, stack):
    [infohash] = cache.add(torrent("sintel"))
    (tracker := stack.enter_context(OpenTracker([infohash]))).announce(
        infohash, seeders=2, leechers=1
    )
    service = serve(workers=1, trackers=tracker.udp)
    service.crawl([infohash])
    service.ledger("UPDATE schedule SET requested_at = 1")  # in place of a wait for its next turn
    wait_for(lambda: service.rows(COUNTS))
    [found] = service.soap.search("", 0, "catalogue", "", "", "sintel", order="seeders")
    assert (found.seeders, found.leechers, bool(found.countedAt)) == (2, 1, True)
    assert json.loads(service.command("show", infohash, "--json").stdout)["seeders"] == 2
    assert service.command("search", "sintel").stdout.split()[-2:] == ["2", "1"]
    assert "2 seeders" in requests.get(f"{service.base}/search").text
    assert "<dt>Leechers</dt><dd>1<" in requests.get(f"{service.base}/torrents/{infohash}").text


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("udp://x", "needs a port"),
        ("wss://x", "must start with"),
        ("http://x/a", "cannot be scraped"),
    ],
)
def test_a_tracker_that_could_never_be_scraped_is_refused(monkeypatch, url, problem):
    monkeypatch.setenv("INFOANT_TRACKERS", url)
    with pytest.raises(BadSetting, match=problem):
        load_settings()

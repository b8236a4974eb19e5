"""Keys in addresses reach the server that they are for, and nowhere else."""

import re
import stat
import time
import zlib

import pytest
import requests

from tests.support import wait_for
from tests.support.crawls import discover, links, magnet, with_etag
from tests.support.service import envelope, infoant
from tests.support.torrents import torrent
from tests.support.web import Site, redirect, reply

PROFILES = """
profiles:
  - name: p
    url: /book
    record: true
    versions: [{name: v, fields: {get: {css: 'a::attr(href)'}}}]
"""


def test_no_key_is_logged_shown_or_stored(serve, stack, tmp_path, receiver):
    (tmp_path / "profiles.yaml").write_text(PROFILES)
    service = serve(workers=1, crawl_private=True, profiles="profiles.yaml", log_level="DEBUG")
    gone = "/gone?returnto=%2Frss%3Fpasskey%3Dhush"
    pages = {
        "/?sig=hush": links("/book?passkey=hush", "/old?token=hush", gone),
        "/book?passkey=hush": links("/a.torrent?X-Amz-Signature=hush"),
        "/a.torrent?X-Amz-Signature=hush": reply(200, torrent().data),
        "/old?token=hush": redirect("/new"),
        "/new": "",
    }
    site = stack.enter_context(Site(pages))
    callback = discover(
        service, f"{site.url}/?sig=hush", callbackAddr=f"{receiver.url}/?token=hush"
    )
    assert [callback[each] for each in ("stored", "pages", "pagesFailed")] == [1, 3, 1]
    assert receiver.seen[0].path == "/?token=hush"

    wait_for(lambda: service.events("callback.delivered"))
    session_id = callback["sessionId"]
    shown = [callback, service.soap.status(session_id), service.soap.results(session_id)]
    shown += [service.log, requests.get(f"{service.base}/jobs/1?outcome=all", timeout=30).text]
    shown += [each.read_bytes() for each in tmp_path.glob("data/**/*.sqlite3*")]
    assert [number for number, each in enumerate(shown) if "hush" in str(each)] == []
    assert service.rows("SELECT url FROM page_record") == [{"url": f"{site.url}/book?passkey=***"}]


def test_a_key_in_a_path_is_not_logged_shown_or_stored(serve, cache, stack, tmp_path, receiver):
    feed, file = (f"{n}f8a7b6c5d4e3f2a1b0c9d8e7f6a5b4c" for n in range(2))
    (tmp_path / "profiles.yaml").write_text(PROFILES)
    settings = {"profiles": "profiles.yaml", "log_level": "DEBUG", "retries": 0}
    template = f"{cache.url}/hush/{{HASH}}.torrent"
    service = serve(workers=1, crawl_private=True, caches=template, **settings)
    made, download = torrent(), f"/download/123/{file}/x.torrent"
    cache.add(made)
    pages = {
        f"/rss/{feed}": links("/book/1?productKey=17", f"/book/{feed}", "/@name", magnet(made)),
        "/book/1?productKey=17": links(download),
        f"/book/{feed}": links("/plain-path?tp=hush"),
        download: reply(503),
    }
    site = stack.enter_context(Site(pages))
    receiver.script = [reply(500, envelope("Fault", "<faultstring>No /hook/hush</faultstring>"))]
    callback = discover(
        service,
        f"{site.url}/rss/{feed}",
        deny=[f"/logout/{file}"],
        callbackAddr=f"{receiver.url}/hook/hush",
    )
    assert {each["item"].removeprefix(site.url) for each in callback["failures"]} == {
        "/download/123/***/x.torrent",
        "/plain-path?tp=***",
        "/@name",
    }
    wait_for(lambda: service.events("callback.delivered"))
    status = service.soap.status(callback["sessionId"])
    assert status.callbackAddr == receiver.url
    assert f"url={cache.url} infohash={made.hash}" in service.log
    records = service.rows("SELECT url, fields FROM page_record ORDER BY url DESC")
    assert records[0] == {
        "url": f"{site.url}/book/1?productKey=17",
        "fields": '{"get": "/download/123/***/x.torrent"}',
    }
    assert records[1]["url"] == f"{site.url}/book/***"

    shown = [callback, status, service.log, service.command("jobs", status.sessionId).stdout]
    shown += [requests.get(f"{service.base}/jobs/1?outcome=all", timeout=30).text]
    shown += [each.read_bytes() for each in tmp_path.glob("data/**/*.sqlite3*")]
    shown += [zlib.decompress(row["state"]) for row in service.rows("SELECT * FROM infoant_page")]
    assert not re.findall(f"{feed}|{file}|/hush", str(shown))
    ledger = b"".join(each.read_bytes() for each in tmp_path.glob("data/ledger.sqlite3*"))
    assert not re.findall(b"plain-path|/book|/rss", ledger)


def test_what_the_service_makes_in_its_data_folder_is_private(serve, cache, tmp_path):
    serve(workers=1).crawl(cache.add(torrent()), dbname="named")
    infoant(tmp_path, "migrate", data_dir=tmp_path / "other")
    for folder in (tmp_path / "data", tmp_path / "other"):
        for path in (folder, *folder.rglob("*.sqlite3*")):
            assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


@pytest.mark.parametrize("place", ["same page", "script", "next page", "too many files"])
def test_no_cache_hears_of_a_private_torrent_whose_file_is_linked(serve, cache, stack, place):
    files = [(str(n), 1) for n in range(201 if place == "too many files" else 2)]
    private, public = torrent("secret", files, info={"private": 1}), torrent("open")
    cache.add(public)

    def slowly(handler):
        time.sleep(0.5)
        handler.reply(200, private.data)

    link = {"script": "/get.php?id=1", "next page": "/details"}.get(place, "/a.torrent")
    pages = {"/": links(magnet(private), magnet(public), link), "/details": links("/a.torrent")}
    site = stack.enter_context(Site(pages | {"/a.torrent": slowly, "/get.php?id=1": slowly}))
    service = serve(workers=1, crawl_private=True)
    assert discover(service, site.url, maxDepth=int(place == "next page"))["status"] == 0
    assert (len(cache.asked(private.hash)), len(cache.asked(public.hash))) == (0, 1)
    for query in ("", private.hash):
        feed = requests.get(f"{service.base}/torznab/api?t=search&q={query}").text
        assert (private.hash in feed, public.hash in feed) == (False, not query)


@pytest.mark.parametrize(
    ("link", "answer"),
    [
        ("/a.torrent", reply(503)),
        ("/a.torrent", reply(403)),
        ("/a.torrent", "<title>Log in</title>"),
        ("/a.torrent", redirect("/login")),
        ("/get.php?id=1", reply(503)),
        ("/download.php?id=1", redirect("/login")),
        ("/attachment.php?id=1", "<title>Your ratio is too low</title>"),
        ("/torrents/download/1", reply(200, b"Invalid passkey")),
    ],
)
def test_no_cache_hears_of_a_torrent_whose_file_cannot_be_read(serve, cache, stack, link, answer):
    private, public = torrent("secret", info={"private": 1}), torrent("open")
    cache.add(public)
    # The first page has only the magnet links, as a site's list of new torrents often does.
    pages = {
        "/": links(magnet(private), magnet(public), "/details"),
        "/details": links(magnet(private), link),
        "/login": "<title>Log in</title>",
        link: answer,
    }
    site = stack.enter_context(Site(pages))
    service = serve(workers=1, crawl_private=True, retries=0)
    ended = discover(service, site.url)
    assert (ended["stored"], ended["skipped"]) == (1, 1)
    assert "1 possibly private" in ended["message"]

    site.pages[link] = reply(200, private.data)
    assert discover(service, site.url)["status"] == 0
    assert not cache.asked(private.hash)


@pytest.mark.parametrize(
    "link", ["/download/a.torrent", "/download.php?id=1", "/to-a-denied-login.torrent"]
)
def test_no_cache_hears_of_a_torrent_whose_file_is_out_of_bounds(serve, cache, stack, link):
    unknown = torrent("secret")
    cache.add(unknown)
    pages = {
        "/robots.txt": reply(200, b"User-agent: *\nDisallow: /download"),
        "/": links(magnet(unknown), link),
        "/to-a-denied-login.torrent": redirect("/login.php"),
    }
    site = stack.enter_context(Site(pages))
    service = serve(workers=1, crawl_private=True)
    assert "1 possibly private" in discover(service, site.url, deny=["login.php"])["message"]
    assert not cache.asked(unknown.hash)
    assert discover(service, site.url, deny=["download", "login"])["stored"] == 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_bare_copy_of_a_private_magnet_link_does_not_make_it_public(serve, cache, stack, order):
    private = torrent("secret")
    bare = f"magnet:?xt=urn:btih:{private.hash}"
    keyed = f"{bare}&tr=http%3A%2F%2Ftracker.example%2F{'3f' * 16}%2Fannounce"
    site = stack.enter_context(Site({"/": links(*[keyed, bare][::order])}))
    ended = discover(serve(workers=1, crawl_private=True), site.url)
    assert "1 private by its magnet link" in ended["message"]
    assert not cache.asked(private.hash)


def test_no_cache_hears_of_a_magnet_link_whose_trackers_all_need_a_key(serve, cache, stack):
    private, public = torrent("secret"), torrent("open")
    cache.add(public)
    keyed = f"&tr=http%3A%2F%2Ftracker.example%2F{'3f' * 16}%2Fannounce"
    page = links(
        f"magnet:?xt=urn:btih:{private.hash}{keyed}",
        f"{magnet(public)}{keyed}&tr=udp://open.example:80",
    )
    site = stack.enter_context(Site({"/": with_etag(page)}))
    service = serve(workers=1, crawl_private=True)
    for _ in range(2):
        assert "1 private by its magnet link" in discover(service, site.url)["message"]
    assert (len(cache.asked(private.hash)), len(cache.asked(public.hash))) == (0, 1)


@pytest.mark.parametrize("file", ["missing", "denied", "at a cache"])
def test_a_magnet_link_stands_in_for_a_file_that_tells_nothing(serve, cache, stack, file):
    public = torrent("open")
    cache.add(public)
    elsewhere = stack.enter_context(Site({f"/{public.hash}.torrent": reply(503)}))
    link = f"{elsewhere.url}/{public.hash}.torrent" if file == "at a cache" else f"/{file}.torrent"
    pages = {"/": links(magnet(public), link), "/denied.torrent": reply(403)}
    site = stack.enter_context(Site(pages))
    service = serve(workers=1, crawl_private=True, retries=0)
    assert discover(service, site.url, deny=["denied"])["stored"] == 1

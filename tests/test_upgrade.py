"""What a released version stored opens whole, and a client written for it keeps working."""

import base64
import functools
import json
import subprocess
import sys
import zlib

import pytest
import requests
from lxml import etree

from infoant.catalogue.schema import MIGRATIONS
from tests.support import PROJECT, databases, missing, wait_for
from tests.support.crawls import book, discover, links, start, with_etag
from tests.support.service import Service, environment, soap_client
from tests.support.torrents import torrent, torrents
from tests.support.web import Site, hang, redirect, reply, typed

RELEASES = ["8e5c2e4", "c741c78"]
LIMITS = {"maxDepth": 9, "maxPages": 0}  # which the releases require
TABLES = ("torrent", "torrent_file", "infoant_block", "page_record")
PROFILES = """
profiles:
  - name: books
    url: /book/
    record: true
    versions: [{name: one, fields: {title: {css: h1}, links: {css: 'a::attr(href)', many: true}}}]
"""
VIDEO = '<meta property="og:type" content="video.other"><meta property="og:title" content="Clip">'
VIDEO += '<meta property="og:video" content="http://example.org/clip.mp4">'


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Gives a folder with a release's `source`, and its package `installed`."""

    @functools.cache
    def install(commit):
        archive = subprocess.run(["git", "archive", commit], cwd=PROJECT, capture_output=True)
        if archive.returncode:
            missing(f"the commit {commit} is not in this clone")
        (source := tmp_path_factory.mktemp(commit) / "source").mkdir()
        subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
        target = ["--no-build-isolation", "--target", source.with_name("installed")]
        subprocess.run([*pip, *target, source], check=True)
        return source.parent

    return install


@pytest.fixture(params=RELEASES)
def release(request, install):
    return install(request.param)


@pytest.fixture
def services(release, tmp_path, cache, receiver):
    """The release's service and today's, on one data folder. Neither is started."""
    (tmp_path / "profiles.yaml").write_text(PROFILES)
    settings = {"caches": cache.template, "crawl_private": True, "profiles": "profiles.yaml"}
    old = Service(tmp_path, receiver, workers=1, PYTHONPATH=release / "installed", **settings)
    old.forked = False
    assert str(release) in python(old, "-c", "import infoant; print(infoant.__file__)")
    return old, Service(tmp_path, receiver, **settings)


def python(service, *arguments):
    env = environment(service.folder, **service.settings)
    return subprocess.check_output([sys.executable, *arguments], env=env, text=True)


def tables(db):
    with db.connect() as connection:
        return {
            name: connection.exec_driver_sql(f"SELECT * FROM {name}").mappings().all()
            for name in TABLES
        }


@pytest.mark.parametrize(
    "place", ["catalogue", "named", pytest.param("postgresql", marks=pytest.mark.matrix), "mysql"]
)
def test_todays_code_takes_over_from_a_release(
    release, services, place, tmp_path, cache, receiver, stack, database_servers
):
    old, new = services
    if place in databases.SERVERS:
        db = stack.enter_context(database_servers(place).database())
    else:
        db = stack.enter_context(databases.sqlite(tmp_path)).embedded_in(old, place)
    into = db.arguments
    stored, blocked, unfinished = (cache.add(*torrents(count)) for count in (20, 1, 300))
    stored[-1:] = cache.add(torrent("Sintel.1x02.1920x1080.mkv"))
    keyword, linked = cache.add(torrent("a forbidden film")), torrent("linked")
    pages = {"/": '<a href="/old">1</a> <a href="/get.torrent">2</a>', "/old": redirect("/new")}
    pages |= {"/get.torrent": redirect("/real.torrent"), "/new": hang, "/real.torrent": hang}
    pages |= {"/book/1/": book("论语"), "/book/2": book("Kim"), "/clip": hang}
    site = stack.enter_context(Site(pages))

    with old:
        finished = old.crawl(stored, **into)["sessionId"]
        block = ["block", *blocked, "--keyword", "forbidden", "--yes", "--db", db.option]
        python(old, "-m", "infoant", *block)
        discover(old, f"{site.url}/book/1/", f"{site.url}/book/2", **LIMITS, **into)
        old.crawl([], videoId=1, **into)  # which makes the table
        db.run(f"INSERT INTO video (id, url) VALUES (1, '{site.url}/clip')")
        receiver.script = [reply(503)] * 100
        login = receiver.url.replace("//", "//me:secret@")
        owed = old.submit(stored[:2], callbackAddr=login, **into)
        wait_for(lambda: old.events("callback.retry", owed))
        cache.script |= {each: [hang] for each in unfinished[-3:]}
        running, video = old.submit(unfinished, **into), old.submit([], videoId=1, **into)
        crawl = start(old, site.url, maxDepth=1, maxPages=0, **into)
        wait_for(lambda: {"/new", "/real.torrent", "/clip"} <= set(site.paths))
        wait_for(lambda: old.soap.status(running).stored == 297)
    before = tables(db)
    receiver.script = []
    site.pages |= {"/new": "The end", "/clip": VIDEO}
    site.pages["/real.torrent"] = typed("application/x-bittorrent", linked.data)

    with new:
        assert (receiver.wait(owed)["status"], receiver.wait(owed)["known"]) == (0, 2)
        login = [each for each in receiver.seen if each.path == "/"][-1].headers["Authorization"]
        assert base64.b64decode(login.removeprefix("Basic ")) == b"me:secret"
        assert (receiver.wait(running)["status"], receiver.wait(running)["stored"]) == (0, 300)
        callback = receiver.wait(crawl)
        assert (callback["status"], callback["pages"], callback["stored"]) == (0, 2, 1)
        assert receiver.wait(video)["status"] == 0
        assert db.rows("SELECT page_title FROM video") == [("Clip",)]
        for name, rows in tables(db).items():
            assert before[name], name
            kept = [{column: row[column] for column in before[name][0]} for row in rows]
            assert all(row in kept for row in before[name]), name

        client = soap_client(release / "source/wsdl/infoant.wsdl")
        new.soap = client.create_service(next(iter(client.wsdl.bindings)), new.url)
        assert new.soap.status(finished).stored == 20
        callback = new.crawl([*stored[:1], *blocked, *keyword, *cache.add(torrent())], **into)
        assert [callback[each] for each in ("known", "skipped", "stored")] == [1, 2, 1]
        assert len(new.soap.results(running)) == 300
        assert len(new.soap.jobs()) == 8

        # No command fills them here: the service does, in the background.
        release_of = (
            "SELECT season, episode, resolution FROM torrent_release WHERE title = 'Sintel'"
        )
        assert wait_for(lambda: db.rows(release_of)) == [(1, 2, 1080)]
        wait_for(lambda: not db.rows("SELECT name FROM infoant_backfill"))
        assert stored[-1] in new.command("search", "sintel s01 1080p", "--db", db.option).stdout
        assert "/book/1/" in new.command("search", "--pages", "论语", "--db", db.option).stdout
        site.pages["/book/1?utm_source=x"] = book("论语", canonical="/book/1")
        assert discover(new, f"{site.url}/book/1?utm_source=x", **LIMITS, **into)["recordsNew"] == 0
        live = "SELECT url FROM page_record WHERE gone_at IS NULL"
        urls = sorted(url for (url,) in db.rows(live))
        assert urls == [f"{site.url}/book/1", f"{site.url}/book/2"]
        # The release did not note where it found a record, yet an unlinked one is asked for.
        site.pages |= {"/start": links("/book/1"), "/book/1": book("论语"), "/book/2": reply(404)}
        assert discover(new, f"{site.url}/start", **LIMITS, **into)["recordsGone"] == 1
        assert "service.error" not in new.log


def test_the_keys_that_a_release_stored_are_sealed_or_masked(services, receiver, stack, tmp_path):
    old, new = services
    start_key, file_key, hook_key = (f"{n}f8a7b6c5d4e3f2a1b0c9d8e7f6a5b4c" for n in range(3))
    page = f"/{start_key}/book/1"
    file = f"/download/123/{file_key}/x.torrent"
    content = book("Kim") + links(file, "//elsewhere/?productKey=17")
    site = stack.enter_context(Site({f"/{start_key}/": links(page), page: with_etag(content)}))
    receiver.script = [reply(503)] * 100
    with old:
        hook = f"{receiver.url}/hook/{hook_key}"
        session_id = start(old, f"{site.url}/{start_key}/", callbackAddr=hook, **LIMITS)
        wait_for(lambda: old.events("callback.retry", session_id))
    receiver.script = []

    def record():
        [row] = new.rows("SELECT url, fields FROM page_record")
        return row["url"].removeprefix(site.url), json.loads(row["fields"])["links"]

    def keys_on_disk():
        stored = [each.read_bytes() for each in tmp_path.glob("data/**/*.sqlite3*")]
        stored += [zlib.decompress(row["state"]) for row in new.rows("SELECT * FROM infoant_page")]
        return [key for key in (start_key, file_key, hook_key) if key.encode() in b"".join(stored)]

    with new:
        assert receiver.wait(session_id)["failures"][0]["item"].endswith("/123/***/x.torrent")
        assert receiver.seen[-1].path == f"/hook/{hook_key}"
        current = [{"version_num": MIGRATIONS.head}]
        wait_for(lambda: new.rows("SELECT * FROM infoant_version") == current)
        wait_for(lambda: not new.rows("SELECT * FROM infoant_backfill") and not keys_on_disk())
        assert record()[0] == "/***/book/1"
        discover(new, f"{site.url}/{start_key}/")
        whole = ["/download/123/***/x.torrent", "//elsewhere/?productKey=17"]
        assert record() == ("/***/book/1", whole)
        assert not keys_on_disk()


def test_a_releases_torrents_get_labels_and_todays_words(release, services, cache):
    old, new = services
    fake = torrent("Show.S01E04.1080p.WEB", [("a.mkv.lnk", 10**9), ("sample.mkv", 6 * 10**7)])
    names = ("Die.Moewe.S01.S02.S03.1080p.mkv", "Tide.epub")
    with old:
        old.crawl(cache.add(fake, *(torrent(name, size=10**9) for name in names)))
    if release.name.startswith("c741c78"):
        old.rows("UPDATE torrent SET seeders = 0, leechers = 0, counted_at = first_seen")
        old.rows("UPDATE torrent SET seeders = 5 WHERE name = 'Tide.epub'")

    def offered(query):
        feed = requests.get(f"{new.base}/torznab/api?{query}").content
        return etree.fromstring(feed).xpath("//item/title/text()")

    with new:
        assert offered("t=tvsearch") == offered("t=tvsearch&q=Möwe&season=3") == [names[0]]
        assert offered("t=book&cat=7020") == [names[1]]
        assert new.rows("SELECT labels FROM torrent WHERE labels <> ''") == [
            {"labels": "suspicious"}
        ]
        counted = new.rows("SELECT seeders FROM torrent WHERE seeders IS NOT NULL")
        assert counted == [{"seeders": 5}] * release.name.startswith("c741c78")


def test_a_catalogue_goes_to_the_masters_whose_jobs_named_it(services):
    old, new = services
    old.settings["tokens"] = new.settings["tokens"] = "ann:a,bob:b,eve:e"
    with old:
        for name, dbname in (("ann", "shared"), ("bob", "shared"), ("ann", "own")):
            assert old.client((name, name[0])).run(**old.request(["x"], dbname=dbname)) == 0
        python(old, "-m", "infoant", "migrate", "--db", "operators")

    def users_of(dbname):
        request = functools.partial(new.request, ["x"], dbname=dbname)
        return [
            each
            for each in ("ann", "bob", "eve")
            if not new.client((each, each[0])).run(**request())
        ]

    with new:
        assert list(map(users_of, ("shared", "own", "operators"))) == [["ann", "bob"], ["ann"], []]

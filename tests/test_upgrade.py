"""What a released version stored opens whole, and a client written for it keeps working."""

import base64
import importlib
import subprocess
import sys
from operator import attrgetter

import pytest

from tests.support import PROJECT, missing, wait_for
from tests.support.crawls import book, discover
from tests.support.service import Service, environment, soap_client
from tests.support.torrents import torrent, torrents
from tests.support.web import Site, hang, redirect, reply, typed

RELEASES = ["8e5c2e4"]

PROFILES = """
profiles:
  - {name: books, url: /book/, record: true, versions: [{name: one, fields: {title: {css: h1}}}]}
"""

PUBLIC_NAMES = {
    "work": "Outcome Job Item NewItem Result Found Later Work WorkFactory",
    "errors": "InfoantError UsageError BadSetting BadParameter DatabaseFault DatabaseUnusable "
    "Busy QueueFull",
    "logs": "WebhookHandler",
    "cli": "main",
    "torrents.crawl": "TorrentCrawl.attempt",
    "torrents.envelope": "Envelope.matches",
    "torrents.reading": "Reader.read",
}


@pytest.fixture(params=RELEASES)
def release(request, tmp_path):
    """A folder with the release's `source`, and its package `installed`."""
    archive = subprocess.run(["git", "archive", request.param], cwd=PROJECT, capture_output=True)
    if archive.returncode:
        missing(f"the commit {request.param} is not in this clone")
    (source := tmp_path / "release/source").mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
    target = ["--no-build-isolation", "--target", source.with_name("installed")]
    subprocess.run([*install, *target, source], check=True)
    return source.parent


def python(service, *arguments):
    env = environment(service.folder, **service.settings)
    return subprocess.check_output([sys.executable, *arguments], env=env, text=True)


def tables(service):
    return {
        name: service.rows(f"SELECT * FROM {name}")
        for name in ("torrent", "torrent_file", "infoant_block", "page_record")
    }


def test_todays_code_takes_over_from_a_release(release, tmp_path, cache, receiver, stack):
    stored, blocked, unfinished = (cache.add(*torrents(count)) for count in (20, 1, 300))
    stored[-1:] = cache.add(torrent("Sintel.1x02.1920x1080.mkv"))
    keyword, linked = cache.add(torrent("a forbidden film")), torrent("linked")
    pages = {"/": '<a href="/old">1</a> <a href="/get.torrent">2</a>', "/old": redirect("/new")}
    pages |= {"/get.torrent": redirect("/real.torrent"), "/new": hang, "/real.torrent": hang}
    site = stack.enter_context(Site(pages | {"/book/1/": book("论语"), "/book/2": book("Kim")}))
    (tmp_path / "profiles.yaml").write_text(PROFILES)
    settings = {"caches": cache.template, "crawl_private": True, "profiles": "profiles.yaml"}

    old = Service(tmp_path, receiver, workers=1, PYTHONPATH=release / "installed", **settings)
    old.forked = False
    with old:
        assert str(release) in python(old, "-c", "import infoant; print(infoant.__file__)")
        finished = old.crawl(stored)["sessionId"]
        python(old, "-m", "infoant", "block", *blocked, "--keyword", "forbidden", "--yes")
        discover(old, f"{site.url}/book/1/", f"{site.url}/book/2")
        receiver.script = [reply(503)] * 100
        owed = old.submit(stored[:2], callbackAddr=receiver.url.replace("//", "//me:secret@"))
        wait_for(lambda: old.events("callback.retry", owed))
        cache.script |= {each: [hang] for each in unfinished[-3:]}
        running = old.submit(unfinished)
        crawl = old.request([], startUrls=[site.url], maxDepth=1, maxPages=0)
        del crawl["infohashes"]
        assert old.soap.discover(**crawl) == 0
        wait_for(lambda: {"/new", "/real.torrent"} <= set(site.paths))
        wait_for(lambda: old.soap.status(running).stored == 297)
    before = tables(old)
    receiver.script = []
    site.pages |= {
        "/new": "The end",
        "/real.torrent": typed("application/x-bittorrent", linked.data),
    }

    with Service(tmp_path, receiver, **settings) as new:
        assert (receiver.wait(owed)["status"], receiver.wait(owed)["known"]) == (0, 2)
        login = [each for each in receiver.seen if each.path == "/"][-1].headers["Authorization"]
        assert base64.b64decode(login.removeprefix("Basic ")) == b"me:secret"
        assert (receiver.wait(running)["status"], receiver.wait(running)["stored"]) == (0, 300)
        callback = receiver.wait(crawl["sessionId"])
        assert (callback["status"], callback["pages"], callback["stored"]) == (0, 2, 1)
        for name, rows in tables(new).items():
            assert before[name], name
            kept = [{column: row[column] for column in before[name][0]} for row in rows]
            assert all(row in kept for row in before[name]), name

        client = soap_client(release / "source/wsdl/infoant.wsdl")
        new.soap = client.create_service(next(iter(client.wsdl.bindings)), new.url)
        assert new.soap.status(finished).stored == 20
        callback = new.crawl([*stored[:1], *blocked, *keyword, *cache.add(torrent())])
        assert [callback[each] for each in ("known", "skipped", "stored")] == [1, 2, 1]
        assert len(new.soap.results(running)) == 300
        assert len(new.soap.jobs()) == 6

        # No command fills them here: the service does, in the background.
        [row] = wait_for(lambda: new.rows("SELECT * FROM torrent_release WHERE title = 'Sintel'"))
        assert (row["season"], row["episode"], row["resolution"]) == (1, 2, 1080)
        assert stored[-1] in new.command("search", "sintel s01 1080p").stdout
        assert "/book/1/" in new.command("search", "--pages", "论语").stdout
        site.pages["/book/1?utm_source=x"] = book("论语", canonical="/book/1")
        assert discover(new, f"{site.url}/book/1?utm_source=x")["recordsNew"] == 0
        urls = sorted(row["url"] for row in new.rows("SELECT url FROM page_record"))
        assert urls == [f"{site.url}/book/1", f"{site.url}/book/2"]
        assert "service.error" not in new.log


@pytest.mark.parametrize(("module", "names"), PUBLIC_NAMES.items())
def test_public_names_stay_where_they_are(module, names):
    assert attrgetter(*names.split())(importlib.import_module(f"infoant.{module}"))

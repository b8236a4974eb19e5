"""Sitemaps, feeds, meta refresh and a profile's headers."""

import gzip

import pytest

from infoant.sites.sitemaps import read_sitemap
from tests.support import SAMPLES, needs_samples
from tests.support.crawls import book, links, sitemap
from tests.support.torrents import torrents
from tests.support.web import Site, redirect, typed

XML, BYTES = "application/xml", "application/octet-stream"


def test_an_index_leads_to_sitemaps_in_every_form_at_its_own_depth(shop, site):
    site.pages = {f"/book/{n}": book(n) + links("/deeper") for n in range(5)} | {
        "/index.xml": typed(XML, sitemap(site, "/a", "/b.xml.gz", "/c.txt", "/d", index=True)),
        "/a": typed("text/plain", "\ufeff\n" + sitemap(site, "/book/0", "/book/1")),
        "/b.xml.gz": typed("application/x-gzip", gzip.compress(sitemap(site, "/book/2").encode())),
        "/c.txt": typed("text/plain", f"{site.url}/book/3\r\n{site.url}/book/0\r\n"),
        "/d": typed(BYTES, sitemap(site, "/book/4").replace("UTF-8", "UTF-16").encode("utf-16")),
    }
    assert shop.counts("/index.xml", maxDepth=0) == [5, 5, 0, 0, 0]
    assert sorted(site.paths) == sorted(site.pages)


def test_robots_txt_names_sitemaps_only_when_asked(shop, site):
    site.pages = {
        "/": "Welcome",
        "/robots.txt": typed("text/plain", f"Sitemap: {site.url}/map\nUser-agent: *\nDisallow: /x"),
        "/map": typed(XML, sitemap(site, "/book/1", "/x", "/dead")),
        "/book/1": book("Emma"),
    }
    assert shop.crawl()["records"] == 0
    callback = shop.crawl(sitemaps=True, maxDepth=0)
    assert (callback["status"], callback["records"], callback["pagesFailed"]) == (0, 1, 1)
    assert "/x" not in site.paths


def test_the_message_says_why_sitemaps_gave_nothing(shop, site, stack):
    other = stack.enter_context(Site())
    site.pages = {"/map": typed(XML, sitemap(other, "/book/1"))}
    message = shop.crawl("/map", sitemaps=True)["message"]
    assert "Sitemaps list 1 page on other hosts" in message
    assert "robots.txt names no sitemap on 1 site" in message
    assert not other.seen


def test_a_sitemap_at_the_protocols_limits_is_read_whole(shop, site):
    lastmod = "2026-01-01" + " " * 900
    body = sitemap(site, *(f"/book/{n}" for n in range(50_000)), lastmod=lastmod).encode()
    assert 48_000_000 < len(body) < 50 * 2**20
    site.pages = {"/map.gz": typed(BYTES, gzip.compress(body, 1)), "/book/49999": book("Last")}
    shop.crawl("/map.gz", allow=["49999"])
    assert shop.titles() == {"/book/49999": "Last"}


def test_a_sitemap_keeps_bare_ampersands_and_what_precedes_a_flaw():
    body = b"<urlset><url><loc> /a?b=1&c=2 </loc><lastmod>2026</lastmod></url><url><loc"
    assert read_sitemap(body).listed == {"/a?b=1&c=2": "2026"}


@needs_samples
@pytest.mark.parametrize("content_type", ["application/rss+xml", "text/plain"])
def test_a_feed_gives_hashes_in_elements_of_their_own(crawler, shop, site, content_type):
    feed, made = (SAMPLES / "inputs/feed-hashes.xml").read_text(), torrents(3)
    for digit, infohash in zip("567", crawler.cache.add(*made), strict=True):
        feed = feed.replace(digit * 40, infohash)
    site.pages = {"/": typed(content_type, feed)}
    assert shop.crawl(maxDepth=0)["stored"] == 3


@needs_samples
def test_a_feed_gives_torrents_that_are_served_as_mere_bytes(shop, site):
    one, two = torrents(2)
    site.pages = {
        "/": typed(XML, (SAMPLES / "inputs/feed-files.xml").read_text()),
        "/get/1": typed(BYTES, one.data),
        "/download.php?id=2": typed(BYTES, two.data),
    }
    callback = shop.crawl()
    assert (callback["status"], callback["stored"], callback["pagesFailed"]) == (0, 2, 0)


@needs_samples
def test_a_meta_refresh_is_a_redirect(shop, site):
    [made] = torrents(1)
    site.pages = {
        "/": (SAMPLES / "inputs/moved.html").read_text(),
        "/new/list": links("/a.torrent", "/deeper"),
        "/a.torrent": typed(BYTES, made.data),
    }
    callback = shop.crawl(maxDepth=0)
    assert (callback["status"], callback["pages"], callback["stored"]) == (0, 1, 1)
    assert "/deeper" not in site.paths


def test_meta_refreshes_in_a_ring_end(shop, site):
    moves = '<meta http-equiv="Refresh" content="0;URL=\'{}\'">'.format
    site.pages = {"/": moves("/a"), "/a": moves("/")}
    assert shop.crawl()["status"] == -1
    assert site.paths == ["/", "/a"]


def test_headers_go_to_the_profiles_host_alone_and_stay_secret(crawler, shop, site, stack):
    [made] = torrents(1)
    other = stack.enter_context(Site({"/a.torrent": typed(BYTES, made.data)}))
    site.pages = {
        "/members/": links("/members/a.torrent"),
        "/members/a.torrent": redirect(f"{other.url}/a.torrent"),
    }
    assert shop.crawl("/members/")["stored"] == 1
    cookies = {each.headers["Cookie"] for each in site.seen if "members" in each.path}
    assert cookies == {"session=s3cr3t-cookie"}
    assert {each.headers["Cookie"] for each in other.seen} == {None}
    kept = [each for each in crawler.folder.rglob("*") if each.is_file() and each.suffix != ".yaml"]
    assert not [each for each in kept if b"s3cr3t" in each.read_bytes()]


def test_the_message_says_when_allow_stops_a_crawl_at_its_start(shop, site):
    site.pages = {"/": links("/list/1", "/list/2"), "/list/1": links("/book/1")}
    stopped = "It stopped at its start pages: allow matches no link there (2 left out)"
    assert stopped in shop.crawl(allow=["/book/"])["message"]
    assert "stopped" not in shop.crawl(allow=["/book/", "/list/1"])["message"]

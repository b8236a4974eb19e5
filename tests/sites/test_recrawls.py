"""A later crawl fetches only what changed."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import databases, wait_for
from tests.support.crawls import Shop, book, links, sitemap, with_etag
from tests.support.torrents import torrents
from tests.support.web import reply, typed

PROFILE = """
profiles:
  - {name: books, url: /book/, record: true, versions: [{name: one, fields: {%s}}]}
"""


def test_what_lies_behind_an_unchanged_page_is_still_reached(any_shop, site):
    [made] = torrents(1)
    site.pages = {
        "/": with_etag(links("/book/1", "/a.torrent")),
        "/book/1": with_etag(book("Emma") + links("2")),
        "/book/2": with_etag(book("Kim")),
        "/a.torrent": with_etag(made.data, "application/x-bittorrent"),
    }
    assert any_shop.crawl()["stored"] == 1
    site.pages["/book/2"] = with_etag(book("Kim", 2))
    callback = any_shop.crawl()
    assert [callback[each] for each in ("pages", "known", "records", "recordsChanged")] == [
        3,
        1,
        2,
        1,
    ]
    assert (site.sent, sorted(site.paths)) == (["/book/2"], sorted(site.pages))
    assert any_shop.counts(full=True) == [2, 0, 0, 0, 0]
    assert sorted(site.paths) == sorted(site.pages)
    assert len(site.sent) == 4


def test_a_torrent_address_that_gives_another_file_is_downloaded_again(shop, site):
    for made in torrents(2):
        site.pages = {"/latest.torrent": with_etag(made.data, "application/x-bittorrent")}
        assert shop.crawl("/latest.torrent")["stored"] == 1
    shop.db.run("DELETE FROM torrent_file", "DELETE FROM torrent")
    assert shop.crawl("/latest.torrent")["stored"] == 1


def test_a_new_title_is_remembered_as_read_once_it_is_accepted(shop, site):
    for title in ("Emma", "Kim", "Kim"):
        site.pages = {"/book/1": with_etag(book(title))}
        shop.crawl("/book/1")
    assert (site.sent, shop.titles()) == ([], {"/book/1": "Kim"})


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m", "%Y-%m-%dT00:00:00Z", "soon"])
def test_a_lastmod_whose_period_has_not_ended_hides_no_change(shop, site, form):
    lastmod = (datetime.now(UTC) + timedelta(minutes=5)).strftime(form)
    site.pages = {"/map": typed("text/xml", sitemap(site, "/book/1", lastmod=lastmod))}
    for price in (1, 2):
        site.pages["/book/1"] = book("Emma", price)
        shop.crawl("/map")
    assert shop.live() == {"/book/1": ("Emma", 2)}


def test_last_modified_is_asked_with_too(shop, site):
    moment = "Tue, 01 Sep 2026 10:00:00 GMT"
    headers = {"Content-Type": "text/html", "Last-Modified": moment}
    site.pages = {"/book/1": reply(200, book("Emma").encode(), headers)}
    shop.crawl("/book/1")
    site.pages = {"/book/1": reply(304)}
    assert shop.counts("/book/1") == [1, 0, 0, 0, 0]
    assert site.seen[-1].headers["If-Modified-Since"] == moment


def test_an_unchanged_lastmod_saves_the_request(shop, site):
    def publish(lastmod):
        site.pages["/sitemap.xml"] = typed("text/xml", sitemap(site, "/book/1", lastmod=lastmod))

    site.pages = {"/book/1": book("Emma") + links("/book/2"), "/book/2": book("Kim")}
    publish("2020-01-01")
    shop.crawl("/sitemap.xml")
    site.pages["/book/1"] = book("Persuasion")
    assert shop.counts("/sitemap.xml") == [2, 0, 0, 0, 0]
    assert site.paths == ["/sitemap.xml", "/book/2"]
    publish("2020-01-02")
    shop.crawl("/sitemap.xml")
    assert shop.titles()["/book/1"] == "Persuasion"


def test_what_the_operator_deleted_is_fetched_again(shop, site):
    [made] = torrents(1)
    site.pages = {
        "/book/1": with_etag(book("Emma") + links("/a.torrent")),
        "/a.torrent": typed("application/x-bittorrent", made.data),
    }
    shop.crawl("/book/1")
    shop.db.run("DELETE FROM page_record", "DELETE FROM torrent_file", "DELETE FROM torrent")
    callback = shop.crawl("/book/1")
    assert (callback["stored"], callback["recordsNew"]) == (1, 1)


def test_a_link_with_a_key_is_not_remembered_and_yet_followed(crawler, shop, site):
    site.pages = {"/": with_etag(links("/book/1?passkey=k3y")), "/book/1?passkey=k3y": book("Emma")}
    shop.crawl()
    assert shop.counts() == [1, 0, 0, 0, 0]
    assert site.paths == ["/", "/book/1?passkey=k3y"]


def test_a_changed_profile_reads_its_pages_afresh(serve, site, tmp_path, stack):
    (path := tmp_path / "profiles.yaml").write_text(PROFILE % "title: {css: h1}")
    service = serve(crawl_private=True, profiles=path, workers=1)
    db = stack.enter_context(databases.sqlite(tmp_path)).embedded_in(service, "books")
    shop = Shop(service, site, db)
    site.pages = {"/": with_etag(links("/book/1")), "/book/1": with_etag(book("Emma", 5))}
    shop.crawl()
    path.write_text(PROFILE % "title: {css: h1}, price: {css: .price, type: int}")
    wait_for(lambda: shop.crawl()["recordsChanged"])
    assert site.sent == ["/book/1"]
    assert json.loads(shop.rows()[0].fields) == {"title": "Emma", "price": 5}

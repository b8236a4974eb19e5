import json
import time

import pytest
from zeep.exceptions import Fault

from tests.support import free_port
from tests.support.crawls import discover, links, magnet, start
from tests.support.torrents import torrents
from tests.support.web import Site, endless, hang, redirect, reply, stream, typed


def test_torrents_of_every_kind_are_found_once_and_dead_links_fail_nothing(crawler, site, stack):
    by_magnet, by_file, by_script, in_rss, in_atom, both_ways, too_deep = made = torrents(7)
    crawler.cache.add(by_magnet, in_atom, both_ways, too_deep)
    other = stack.enter_context(
        Site({"/f.torrent": typed("application/octet-stream", by_file.data)})
    )
    bittorrent = "application/x-bittorrent"
    site.pages = {
        "/": links(
            "/a",
            "dead",
            "/rss",
            "/get?id=1",
            f"{other.url}/page",
            "mailto:x@example.org",
            "/i.JPG",
            "http://[",
        )
        + '<link rel="alternate" href="/atom"><link rel="stylesheet" href="/style">',
        "/a": links(
            magnet(by_magnet),
            magnet(both_ways),
            "/both.torrent",
            f"{other.url}/f.torrent",
            "/deeper",
            magnet(by_magnet),
        ),
        "/deeper": links(magnet(too_deep)),
        "/both.torrent": typed(bittorrent, both_ways.data),
        "/get?id=1": typed(bittorrent, by_script.data),
        "/enclosed?id=2": typed(bittorrent, in_rss.data),
        "/rss": typed(
            "application/rss+xml",
            f'<rss><item><enclosure url="/enclosed?id=2" type="{bittorrent}"/>'
            '<enclosure url="/a.mp3" type="audio/mpeg"/></item></rss>',
        ),
        "/atom": typed(
            "text/xml",
            f'<feed xmlns="http://www.w3.org/2005/Atom"><entry>'
            f'<link rel="enclosure" href="{magnet(in_atom)}"/></entry></feed>',
        ),
    }
    callback = discover(crawler, site.url, maxDepth=1, dbname="kinds")

    counts = [
        callback[each]
        for each in ("status", "total", "stored", "known", "failed", "pages", "pagesFailed")
    ]
    assert counts == [0, 7, 6, 1, 0, 4, 1]
    assert callback["failures"] == [
        {"item": f"{site.url}/dead", "outcome": "not_found", "reason": "HTTP 404"}
    ]
    rows = crawler.rows("SELECT infohash, hits FROM torrent", dbname="kinds")
    assert {row["infohash"]: row["hits"] for row in rows} == {each.hash: 1 for each in made[:-1]}
    assert other.paths == ["/f.torrent"]
    assert not {"/deeper", "/i.JPG", "/style", "/a.mp3"} & set(site.paths)
    assert site.seen[0].headers["User-Agent"].startswith("infoant/")
    assert "PASSKEY" not in crawler.log + str(crawler.ledger("SELECT items, payloads FROM chunk"))


def test_torrents_behind_scripts_redirects_and_careless_feeds(crawler, site):
    attached, moved, by_magnet, enclosed, described = made = torrents(5)
    crawler.cache.add(by_magnet)
    disposition = {"Content-Type": "a/b", "Content-Disposition": 'attachment; filename="a.torrent"'}
    feed = (
        '<rss xml:base="/f/"><item><enclosure url="get?id=1&n=a.torrent"/><description>'
        '<![CDATA[<a href="/d.torrent?a&amp;b">]]></description></item></rss>'
    )
    site.pages = {
        "/robots.txt": typed("text/plain", "User-agent: *\nDisallow: /private"),
        "/": links("/torrent/1/film.mkv", "/rss", *(f"/{n}.torrent" for n in range(5))),
        "/torrent/1/film.mkv": links("/dl.php", "/gone.torrent?passkey=hush"),
        "/dl.php": reply(200, attached.data, disposition),
        "/rss": typed("text/xml", feed),
        "/f/get?id=1&n=a.torrent": reply(200, enclosed.data),
        "/d.torrent?a&b": reply(200, described.data),
        "/cdn": reply(200, moved.data),
    }
    targets = (
        "/cdn",
        f"magnet:?xt=urn:btih:{by_magnet.hash}",
        "/private/a",
        "/login",
        "/4.torrent",
    )
    site.pages |= {f"/{n}.torrent": redirect(each) for n, each in enumerate(targets)}
    callback = discover(crawler, site.url, deny=["login"])
    assert (callback["stored"], callback["skipped"], callback["failed"]) == (len(made), 2, 2)
    assert not {"/private/a", "/login"} & set(site.paths)
    assert "hush" not in str(callback)


def test_an_address_is_fetched_once_however_it_is_written(crawler, site):
    written = (
        "/p?a=1&b=2",
        "p?b=2&a=1#top",
        f"{site.url}/x/../p?a=1&b=2",
        "/%70?a=1&b=2",
        "/moved",
        "/",
        "#",
        "",
    )
    site.pages = {
        "/": links(*written),
        "/p?a=1&b=2": links(*written),
        "/moved": redirect("/p?b=2&a=1"),
    }
    assert discover(crawler, site.url, site.url + "/#again")["pages"] == 2
    assert sorted(site.paths) == ["/", "/moved", "/p?a=1&b=2"]


def test_base_and_charsets_are_honoured(crawler, site):
    site.pages = {
        "/gbk": typed(
            "text/html; charset=gbk", ('<base href="/dir/">' + links("长江?q=长江")).encode("gbk")
        ),
        "/sjis": typed(
            "text/html", ('<meta charset="Shift_JIS">' + links("/猫")).encode("shift_jis")
        ),
        "/1251": typed("text/html; charset=windows-1251", links("/мир").encode("cp1251")),
    }
    discover(crawler, *(site.url + each for each in site.pages))
    assert set(site.paths) - set(site.pages) == {
        "/dir/%E9%95%BF%E6%B1%9F?q=%B3%A4%BD%AD",
        "/%E7%8C%AB",
        "/%D0%BC%D0%B8%D1%80",
    }


def test_levels_go_in_order_and_the_cap_is_reported(crawler, site):
    def slowly(handler):
        time.sleep(1)
        typed("text/html", links("/2/slow"))(handler)

    site.pages = {"/0": links("/1/quick", "/1/slow"), "/1/quick": links("/2/a"), "/1/slow": slowly}
    site.pages |= {"/2/a": links(*(f"/3/{n}" for n in range(9))), "/2/slow": "", "/3/0": ""}
    callback = discover(crawler, site.url + "/0", maxPages=6)
    assert [path[1] for path in site.paths] == list("011223")
    assert (callback["status"], callback["pages"]) == (0, 6)
    assert "The cap of 6 pages was met" in callback["message"]
    assert "The cap left out 8 links" in callback["message"]


def test_allow_and_deny(crawler, site):
    site.pages = {
        "/": links(
            "/in/1", "/in/secret", "/out", "/in/away", "/dl/secret.torrent", "/dl/a.torrent"
        ),
        "/in/1": "",
        "/in/away": redirect("/out"),
    }
    callback = discover(crawler, site.url, allow=["/in/"], deny=["secret"])
    assert sorted(site.paths) == ["/", "/dl/a.torrent", "/in/1", "/in/away"]
    assert (callback["status"], callback["notFound"]) == (-1, 1)


def test_robots_txt_and_its_crawl_delay_are_obeyed(crawler, site):
    robots = (
        "User-agent: *\nDisallow: /\n\nUser-agent: infoant\nDisallow: /private\nCrawl-delay: 0.3\n"
    )
    site.pages = {"/robots.txt": typed("text/plain", robots), "/r": redirect("/private/b")}
    site.pages |= {
        "/": links("/1", "/2", "/r", "/private/a", "/private/c.torrent"),
        "/1": "",
        "/2": "",
    }
    callback = discover(crawler, site.url)
    assert (callback["status"], sorted(site.paths)) == (0, ["/", "/1", "/2", "/r"])
    moments = [each.at for each in site.seen if each.path != "/robots.txt"]
    assert moments[-1] - site.seen[0].at > 0.89  # three delays after robots.txt was asked for
    assert "robots.txt forbids it" in discover(crawler, site.url + "/private")["message"]


def test_robots_txt_is_read_once_by_each_worker_however_deep_the_site(crawler, site):
    site.pages = {f"/{n}": links(f"/{n + 1}") for n in range(30)}
    assert discover(crawler, site.url + "/0", maxDepth=29)["pages"] == 30
    assert len(site.seen) - len(site.paths) <= 2


def test_other_types_and_huge_pages_are_not_read(crawler, site):
    film = stream(b"HTTP/1.1 200 X\r\nContent-Type: video/mp4\r\n\r\n", b"x", 0.2)
    site.pages = {"/": links("/film", "/huge", "/text"), "/film": film, "/huge": endless}
    site.pages["/text"] = typed("text/plain", links("/hidden"))
    callback = discover(crawler, site.url, timeout=15)
    assert (callback["status"], callback["pages"], callback["pagesFailed"]) == (0, 1, 1)
    assert "larger than 10 MiB" in callback["failures"][0]["reason"]


def test_a_start_page_may_redirect_to_another_host(crawler, site, stack):
    real = stack.enter_context(Site({"/": links("/next"), "/next": ""}, host="127.0.0.2"))
    site.pages["/"] = redirect(real.url)
    assert discover(crawler, site.url, maxPages=2)["pages"] == 2


@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        (None, "connection refused"),
        ({}, "HTTP 404"),
        ({"/robots.txt": reply(500), "/": ""}, "robots.txt: HTTP 500"),
        ({"/": redirect("/b"), "/b": redirect("/")}, "in a loop"),
        ({"/": links("/slow"), "/slow": hang}, "ran out"),
    ],
)
def test_an_unreachable_start_page_or_the_deadline_gives_minus_one(crawler, site, pages, cause):
    site.pages = pages
    url = f"http://127.0.0.1:{free_port()}" if pages is None else site.url
    callback = discover(crawler, url, timeout=2 if cause == "ran out" else 0)
    assert (callback["status"], callback["total"], callback["pagesFailed"]) == (-1, 0, 1)
    assert cause in callback["message"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"startUrls": []}, "startUrls"),
        ({"startUrls": ["file:///etc/passwd"]}, "startUrls"),
        ({"startUrls": ["http://me:hush@127.0.0.1:9/"]}, "startUrls"),
        ({"maxDepth": -1}, "maxDepth"),
        ({"maxPages": -1}, "maxPages"),
        ({"deny": ["("]}, "deny"),
    ],
)
def test_a_bad_request_names_the_parameter(crawler, change, named):
    with pytest.raises(Fault, match=f"^{named}: "):
        start(crawler, "http://127.0.0.1:9/", **change)
    assert "hush" not in crawler.log


def test_private_sites_are_refused_by_default(service, site):
    callback = discover(service, site.url)
    assert (callback["status"], "INFOANT_CRAWL_PRIVATE" in callback["message"], site.seen) == (
        -1,
        True,
        [],
    )


def test_marked_pages_become_records(crawler, site, db):
    if db.target.type == "sqlite":
        db = db.embedded_in(crawler, "books")
    site.pages = {"/": links("/book/1?b=1&a=2", "/book/broken"), "/book/broken": links("/book/2")}
    for price in (5, 6):
        site.pages |= dict.fromkeys(
            ("/book/1?b=1&a=2", "/book/2"), f"<h1>论语 📖</h1><p class=price>£{price}.50"
        )
        callback = discover(crawler, site.url, strict=False, **db.arguments)
    assert (callback["status"], callback["pages"], callback["failures"][0]["reason"]) == (
        0,
        3,
        "title: no match in books/one",
    )
    rows = sorted(db.rows("SELECT url, profile, fields FROM page_record"))
    assert [(url, profile, json.loads(fields)) for url, profile, fields in rows] == [
        (site.url + path, "books/one", {"title": "论语 📖", "price": 6.5})
        for path in ("/book/1?a=2&b=1", "/book/2")
    ]

"""Status 0 means that the crawl was whole."""

import json

import pytest

from infoant.jobs.ledger.frontier import Frontier
from infoant.jobs.ledger.progress import Progress
from infoant.jobs.work import Cap, NewItem
from tests.support import SAMPLES, needs_samples, wait_for
from tests.support.crawls import book, discover, links, sitemap
from tests.support.web import reply, typed

XML = "application/xml"
MAINTENANCE = "<title>We'll be back soon</title><h1>We'll be back soon</h1>"


def chain(length):
    return {
        f"/book/{n}": book(n) + links(f"/book/{n + 1}") * (n + 1 < length) for n in range(length)
    }


def test_without_limits_it_takes_the_whole_site_and_with_them_it_says_what_it_left(shop, site):
    site.pages = chain(12) | {"/book/0": book(0) + links("/book/1", "/book/2", "/book/3")}
    limited = shop.crawl("/book/0", maxDepth=0)
    assert (limited["status"], "The depth limit left out 3 links" in limited["message"]) == (
        0,
        True,
    )
    whole = shop.crawl("/book/0")
    assert (whole["status"], whole["records"], "left out" in whole["message"]) == (0, 12, False)


def test_a_feed_goes_two_levels_unless_it_is_named_as_a_sitemap(shop, site):
    feed = typed(XML, f"<rss><item><guid>{site.url}/book/0</guid></item></rss>")
    site.pages = chain(5) | {
        "/feed": feed,
        "/robots.txt": typed("text/plain", f"Sitemap: {site.url}/feed"),
    }
    assert shop.crawl("/feed")["records"] == 2
    site.pages["/"] = "Welcome"
    assert shop.crawl(sitemaps=True, maxDepth=3)["records"] == 4


@needs_samples
def test_a_feed_after_a_warning_gives_both_its_links(shop, site):
    feed = (SAMPLES / "inputs/feed-after-warning.xml").read_text()
    site.pages = {"/": feed.replace("https://releases.example.org", site.url)}
    assert shop.crawl()["status"] == 0
    assert sorted(site.paths) == ["/", "/about/1", "/about/2"]


@pytest.mark.parametrize(
    ("page", "status"), [(reply(503), -1), (reply(403), -1), (reply(404), 0), ("<p>", -2)]
)
def test_any_page_but_a_broken_link_fails_a_strict_crawl(shop, site, page, status):
    site.pages = {"/": links("/book/1"), "/book/1": page}
    callback = shop.crawl()
    assert (callback["status"], callback["pagesFailed"]) == (status, 1)
    assert shop.crawl(strict=False)["status"] == 0


def test_the_command_is_strict_unless_told_otherwise(crawler, shop, site):
    site.pages = {"/": links("/book/1"), "/book/1": "<p>"}
    command = ["discover", site.url, "--server", crawler.url]
    assert [crawler.command(*command, *more).returncode for more in ([], ["--no-strict"])] == [1, 0]


@pytest.mark.parametrize(
    ("path", "answer", "cause"),
    [
        ("/", "", "empty"),
        ("/", MAINTENANCE, "an error page"),
        ("/", typed("application/json", '{"error": 1}'), "application/json"),
        (
            "/api",
            typed(XML, '<?xml version="1.0"?><error code="100" description="Bad key"/>'),
            "Bad key",
        ),
        ("/rss", typed(XML, "<rss><item><link>/a</link></item><item><li"), "cut short"),
        ("/sitemap.xml", "<h1>Sign in</h1><a href=/>Home</a>", "no feed or sitemap"),
        ("/sitemap.xml", typed(XML, "<urlset><url><loc>/a</loc></url><url>"), "cut short"),
        ("/sitemap.xml", typed(XML, "<urlset/>"), "lists nothing"),
    ],
)
def test_a_start_page_that_is_not_what_it_should_be(shop, site, path, answer, cause):
    site.pages = {path: answer}
    callback = shop.crawl(path)
    assert (callback["status"], cause in callback["message"]) == (-2, True), callback["message"]


@pytest.mark.parametrize(
    ("answer", "status"), [(reply(503), -1), (reply(404), -1), (MAINTENANCE, -2)]
)
def test_a_sitemap_of_an_index_that_cannot_be_read(shop, site, answer, status):
    site.pages = {"/map": typed(XML, sitemap(site, "/part", index=True)), "/part": answer}
    assert shop.crawl("/map")["status"] == status


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/", "<h1>Gleich wieder da</h1>"),
        ("/list", MAINTENANCE),
        ("/list", "<html><body><a href=/>"),
    ],
)
def test_a_page_that_is_not_what_it_was_fails_until_a_full_crawl(shop, site, path, answer):
    site.pages = {"/": links("/list"), "/list": f"<html><body>{links('/')}</body></html>"}
    shop.crawl()
    site.pages[path] = answer
    statuses = [shop.crawl(full=full)["status"] for full in (False, False, True)]
    assert statuses == [-2, -2, 0]


def test_robots_txt_fails_a_start_page_and_counts_other_links(shop, site):
    site.pages = {
        "/robots.txt": typed("text/plain", "User-agent: *\nDisallow: /x"),
        "/": links("/x1", "/x2"),
    }
    assert shop.crawl("/x1")["status"] == -1
    callback = shop.crawl()
    assert (callback["status"], "robots.txt left out 2 links" in callback["message"]) == (0, True)


def test_a_link_that_ends_like_a_file_is_followed_if_a_profile_matches_it(shop, site):
    site.pages = dict.fromkeys(["/book/learning-node.js", "/book/mastering.pdf"], book("A"))
    site.pages["/"] = links(*site.pages, "/cover.jpg")
    callback = shop.crawl()
    assert (callback["records"], ".pdf left out 1 link" in callback["message"]) == (2, True)


@pytest.mark.parametrize(("own_cap", "status"), [(3, -2), (2, 0)])
def test_the_ceiling_fails_a_crawl_and_a_users_cap_does_not(store, own_cap, status):
    job_id, progress = store.accept(1), Progress(is_strict=True)
    found = [NewItem("pages", str(n), page=True, key=bytes([n])) for n in range(5)]
    with store.database.write() as connection:
        options = {"caps": {"pages": own_cap}}
        Frontier({"pages": Cap("pages", 3)}).admit(connection, job_id, options, found, progress)
    assert (progress.status, progress.is_whole, progress.others["beyondCap"]) == (
        status,
        not status,
        5 - own_cap,
    )


def test_a_mistake_of_the_bloom_filter_loses_no_link(monkeypatch):
    monkeypatch.setattr("infoant.core.bloom.BloomFilter.__contains__", lambda *_: True)
    found = [NewItem("pages", "", key=key) for key in (b"old", b"new")]
    assert Frontier().repeats(1, found, confirm=lambda keys: {b"old"} & set(keys)) == {b"old"}


def test_a_503_with_retry_after_pauses_the_whole_site(serve, site):
    answers = [reply(503, headers={"Retry-After": "2"})]
    site.pages = {"/": links("/busy", *(f"/{n}" for n in range(20)))}
    site.pages["/busy"] = lambda handler: (answers.pop() if answers else reply(200))(handler)
    service = serve(crawl_private=True, workers=1, host_connections=1, host_rate=20)
    assert discover(service, site.url)["status"] == 0
    refused_at = next(each.at for each in site.seen if each.path == "/busy")
    assert sum(each.at > refused_at + 1.9 for each in site.seen) > 10


def test_a_watch_is_healthy_only_while_its_crawls_are_whole(serve, site):
    site.pages = {"/": links("/next"), "/next": reply(403)}
    watch = json.dumps([{"name": "shop", "site": site.url, "every": 0.2}])
    service = serve(crawl_private=True, workers=1, watch=watch)
    assert "HTTP 403" in wait_for(lambda: service.events("watch.failed"))[0][1]
    site.pages["/next"] = "Back"
    wait_for(lambda: service.events("watch.recovered"))

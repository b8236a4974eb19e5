import gzip

import pytest

from infoant.sites.robots import MAX_ROBOTS_BYTES, Robots
from tests.support.crawls import discover, links
from tests.support.web import reply, stream, typed

RULES = b"User-agent: *\nDisallow: /private\n"


@pytest.mark.parametrize(
    ("agent", "is_ours"),
    [
        ("infoant", True),
        ("InfoAnt/1.0", True),
        ("infoant (+http://example.org) # us", True),
        ("info", False),
        ("i", False),
        ("infoant-images", False),
        ("notinfoant", False),
        ("*bot", False),
        ("", False),
    ],
)
def test_a_group_is_ours_by_its_product_token(agent, is_ours):
    robots = Robots(f"User-agent: {agent}\rDisallow: /a\r\rUser-agent: *\rDisallow: /b".encode())
    assert (robots.allows("/a"), robots.allows("/b")) == (not is_ours, is_ours)


def test_all_our_groups_count():
    robots = Robots(b"User-agent: infoant\nDisallow: /a\nUser-agent: infoant/2\nDisallow: /b")
    assert [robots.allows(each) for each in ("/a", "/b", "/c")] == [False, False, True]


@pytest.mark.parametrize(
    "body",
    [b"\xef\xbb\xbf" + RULES, RULES.decode().encode("utf-16"), b"\xff\0<junk\n" + RULES + b"\x80"],
    ids=["BOM", "UTF-16", "junk"],
)
def test_the_readable_lines_count(body):
    assert (Robots(body).allows("/private"), Robots(body).allows("/")) == (False, True)


def test_a_line_that_the_limit_cuts_is_dropped():
    start, cut = b"User-agent: *\nDisallow: /\n", b"\nAllow: /p"
    body = start.ljust(MAX_ROBOTS_BYTES - len(cut), b"#") + cut + b"ublic\n"
    assert not Robots(body).allows("/private")


@pytest.mark.parametrize(
    "answer",
    [
        reply(202, RULES),
        reply(206, RULES),
        stream(b"HTTP/1.1 200 X\r\n\r\n" + RULES, b"# padding\n" * 10_000),
        reply(200, gzip.compress(RULES + b"#\n" * 2**23), {"Content-Encoding": "gzip"}),
    ],
    ids=["202", "206", "endless", "huge when inflated"],
)
def test_any_success_is_obeyed_whatever_its_size(crawler, site, answer):
    site.pages = {"/robots.txt": answer, "/": links("/private", "/open"), "/open": ""}
    assert (discover(crawler, site.url)["status"], site.paths) == (0, ["/", "/open"])


@pytest.mark.parametrize(
    "body", [gzip.compress(RULES)[:-12], b"\x1f\x8bjunk junk"], ids=["cut", "junk"]
)
def test_a_damaged_file_allows_nothing(crawler, site, body):
    site.pages = {"/robots.txt": reply(200, body, {"Content-Encoding": "gzip"}), "/": ""}
    callback = discover(crawler, site.url)
    assert (callback["status"], site.paths) == (-1, [])
    assert "robots.txt: the answer is" in callback["message"]


def test_a_crawl_delay_over_the_cap_ends_the_pages_and_is_logged(crawler, site):
    site.pages = {"/robots.txt": typed("text/plain", "User-agent: *\nCrawl-delay: 3600"), "/": ""}
    callback = discover(crawler, site.url)
    assert "a Crawl-delay of 3600 s, over the cap of 300 s" in callback["message"]
    assert "crawlDelay=3600" in crawler.events("fetch.delayed", callback["sessionId"])[0][1]
    assert site.paths == []


def test_a_crawl_delay_between_user_agent_lines_does_not_end_the_group():
    robots = Robots(
        b"User-agent: *\nCrawl-delay: 2\nUser-agent: other\nCrawl-delay: 9\nDisallow: /a"
    )
    assert (robots.allows("/a"), robots.allows("/b"), robots.crawl_delay) == (False, True, 2)

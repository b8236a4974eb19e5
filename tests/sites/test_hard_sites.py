"""Sites that are slow, silent, huge or many, and sites that want cookies."""

import zlib

import brotli
import pytest

from tests.support import wait_for
from tests.support.crawls import discover, links, start
from tests.support.torrents import torrent, torrents
from tests.support.web import Site, hang, redirect, reply, typed


@pytest.mark.parametrize(
    ("coding", "encode"), [("br", brotli.compress), ("deflate", zlib.compress)]
)
def test_a_compressed_page_is_read_and_one_cut_short_is_not(crawler, site, coding, encode):
    body, headers = encode(links("/cut").encode()), {"Content-Encoding": coding}
    site.pages = {"/": reply(200, body, headers), "/cut": reply(200, body[:-3], headers)}
    [failure] = discover(crawler, site.url)["failures"]
    assert (failure["outcome"], failure["reason"]) == (
        "network_error",
        f"the answer is {coding} that is cut short",
    )


def test_redirects_that_set_cookies_are_followed(crawler, site):
    def wanting_cookie(content):
        def answer(handler):
            has_cookie = "in=1" in handler.headers.get("Cookie", "")
            (content if has_cookie else redirect(f"/enter{handler.path}"))(handler)

        return answer

    def with_cookie(location, cookie="in=1"):
        return reply(302, headers={"Location": location, "Set-Cookie": f"{cookie}; Path=/"})

    made = torrent()
    site.pages = {
        "/robots.txt": typed("text/plain", "User-agent: *\nDisallow: /private"),
        "/": with_cookie("/home", "other=1"),
        "/home": links("/home", "/a", "/sly", "/a.torrent"),
        "/sly": with_cookie("/private", "sly=1"),
        "/a": wanting_cookie(typed("text/html", "")),
        "/a.torrent": wanting_cookie(reply(200, made.data)),
        "/enter/a": with_cookie("/a"),
        "/enter/a.torrent": with_cookie("/a.torrent"),
    }
    callback = discover(crawler, site.url)
    assert [callback[each] for each in ("status", "pages", "pagesFailed", "stored")] == [0, 2, 0, 1]
    assert (site.paths.count("/home"), site.paths.count("/private")) == (1, 0)


def test_redirects_that_run_together_each_keep_their_own_cookie(crawler, site):
    made = {f"file={n}": each.data for n, each in enumerate(torrents(20))}
    site.pages = {
        f"/{n}.torrent": reply(302, headers={"Location": "/get", "Set-Cookie": cookie})
        for n, cookie in enumerate(made)
    }
    site.pages["/"] = links(*site.pages)
    site.pages["/get"] = lambda handler: handler.reply(200, made[handler.headers["Cookie"]])
    assert discover(crawler, site.url)["stored"] == 20


def test_many_redirects_with_cookies_fetch_their_one_target_once(crawler, site):
    to_login = reply(302, headers={"Location": "/login", "Set-Cookie": "session=1"})
    site.pages = {f"/{n}": to_login for n in range(50)}
    site.pages |= {"/": links(*site.pages), "/login": "Log in"}
    assert (discover(crawler, site.url)["pages"], site.paths.count("/login")) == (2, 1)


@pytest.mark.parametrize(
    "robots", [reply(404), typed("text/plain", "User-agent: *\nCrawl-delay: 99")]
)
def test_hundreds_of_links_to_a_slow_host_hold_up_no_other(serve, site, stack, robots):
    service = serve(workers=1, crawl_private=True, fetch_timeout=600)
    files = [f"/{n}.torrent" for n in range(600)]
    slow = stack.enter_context(Site(dict.fromkeys(files, hang) | {"/robots.txt": robots}))
    # The healthy host is asked for its file only after the slow one has all of its requests.
    late = stack.enter_context(Site({"/good.torrent": reply(200, torrent().data)}))
    late.pages["/robots.txt"] = lambda handler: wait_for(lambda: slow.paths) and handler.reply(404)
    site.pages["/"] = links(*(slow.url + each for each in files), f"{late.url}/good.torrent")
    session_id = start(service, site.url)
    assert wait_for(lambda: service.soap.status(session_id).stored) == 1


@pytest.mark.parametrize(
    ("robots", "most"), [(hang, 2), (reply(404), 24)], ids=["wholly", "after robots.txt"]
)
def test_a_silent_host_costs_a_few_timeouts_and_holds_up_no_other(serve, site, stack, robots, most):
    service = serve(workers=1, crawl_private=True, fetch_timeout=1.5, retries=1)
    files = [f"/{n}.torrent" for n in range(40)]
    silent = stack.enter_context(Site(dict.fromkeys(files, hang) | {"/robots.txt": robots}))
    site.pages = {"/good.torrent": reply(200, torrent().data)}
    site.pages["/"] = links(*(silent.url + each for each in files), "/good.torrent")
    callback = discover(service, site.url)
    assert (callback["stored"], callback["retryable"]) == (1, 40)
    assert all("timed out" in each["reason"] for each in callback["failures"])
    assert len(silent.seen) <= most + 1
    assert service.log.index(
        "match.started sessionId", service.log.index("good.torrent")
    ) < service.log.index("fetch.timeout")


def test_pages_that_hang_do_not_fail_their_sites_other_pages(serve, site):
    service = serve(workers=1, crawl_private=True, fetch_timeout=1.5, retries=0)
    stuck, healthy = ([f"/{name}/{n}" for n in range(20)] for name in ("stuck", "healthy"))
    site.pages = (
        {"/": links(*stuck, *healthy)} | dict.fromkeys(stuck, hang) | dict.fromkeys(healthy, "")
    )
    callback = discover(service, site.url)
    assert (callback["pages"], callback["pagesFailed"]) == (21, 20)


def test_over_a_hundred_jobs_on_a_stalled_site_hold_up_no_other(serve, site, web):
    service, stalled = serve(workers=1, crawl_private=True, fetch_timeout=600), web(hang)
    for _ in range(110):
        start(service, *(f"{stalled.url}/{n}" for n in range(10)))
    site.pages = {f"/{n}": links(f"/{(n + 1) % 4}") for n in range(4)}
    assert discover(service, f"{site.url}/0")["pages"] == 4
    assert len(stalled.seen) == 8


def test_a_page_with_a_great_many_links_is_read_only_up_to_the_cap(crawler, site):
    made = torrent()
    site.pages = {"/": links(*(f"/{n}" for n in range(50_000)), "/last.torrent")}
    site.pages |= {f"/{n}": "" for n in range(4)} | {"/last.torrent": reply(200, made.data)}
    callback = discover(crawler, site.url, maxPages=5)
    assert (callback["pages"], callback["stored"]) == (5, 1)
    assert "The cap of 5 pages was met" in callback["message"]


def test_a_start_page_that_crashes_its_worker_changes_the_status(serve, site):
    service = serve(workers=1, crawl_private=True)
    site.pages["/"] = hang
    session_id = start(service, site.url)
    wait_for(lambda: site.paths)
    service.kill()
    service.ledger("""UPDATE chunk SET crash_counts = '{"0": 4}'""")
    callback = service.start().receiver.wait(session_id)
    assert (callback["status"], "failure, crashed" in callback["message"]) == (-2, True)

"""Finding jobs, their causes, and forms that are sent twice."""

import pytest

from tests.support import databases, free_port, wait_for
from tests.support.console import Visitor
from tests.support.torrents import torrent, torrents, unknown_hash
from tests.support.web import Site, hang, reply


@pytest.mark.both_modes
def test_jobs_are_found_by_id_state_and_kind(serve, cache, web, stack):
    service = serve(workers=1, crawl_private=True)
    visitor, site = Visitor(service), stack.enter_context(Site({"/": "Nothing"}))
    good = service.crawl(cache.add(torrent()))
    owed = service.submit([unknown_hash()], callbackAddr=web(reply(503)).url)
    form = visitor.get("/submit/site")
    refused = visitor.send(form, "/site", startUrls="ftp://x", allow="kept")
    assert (
        "is not an http(s) address" in refused.words,
        refused.tree.forms[0].fields["allow"],
    ) == (True, "kept")
    crawled = visitor.showing(visitor.send(form, "/site", startUrls=site.url).url, "1 page read")
    visitor.showing("/jobs", "callback pending")

    def sessions(query):
        return visitor.get(f"/jobs?{query}").tree.xpath("//li//a/text()")

    assert (
        sessions(f"q={good['sessionId']}")
        == sessions(f"q={good['jobId'][:8].upper()}")
        == [f"Session {good['sessionId']}"]
    )
    assert sessions("state=failed") == sessions("state=owed&kind=torrents") == [f"Session {owed}"]
    assert sessions("kind=sites") == crawled.tree.xpath("//h1/text()")
    assert sessions("master=nobody") == []
    assert "Failed jobs, last day1 Callbacks owed1" in visitor.get("/").words


def test_the_tile_of_failed_jobs_leads_to_those_that_it_counts(serve):
    service = serve(workers=1)
    visitor = Visitor(service)
    old, new = (service.crawl([unknown_hash()])["sessionId"] for _ in range(2))
    service.ledger(f"UPDATE job SET finished_at = finished_at - 90000 WHERE session_id = {old}")

    overview = visitor.showing("/", "Failed jobs, last day1 ")
    [link] = overview.tree.xpath("//a[.='Failed jobs, last day']/@href")
    assert visitor.get(link).tree.xpath("//li//a/text()") == [f"Session {new}"]
    assert len(visitor.get("/jobs?state=failed&ended=last_week").tree.xpath("//li//a")) == 2


@pytest.mark.both_modes
def test_a_double_click_makes_one_job_and_a_retry_leaves_out_what_cannot_succeed(serve, cache):
    visitor = Visitor(serve(workers=2))
    [good], late = cache.add(torrent()), torrent()
    text = f"{good}\n{late.hash}\n{good[:-1]}\n08ada5a7a618"
    form = visitor.get("/submit")
    [url] = {each.url for each in visitor.send_twice(form, "/submit", hashes=text)}
    page = visitor.showing(url, "Took")
    assert visitor.send(form, "/submit", hashes=text).url == url
    assert f"line 3: {good[:-1]}" in page.words
    assert "line 4: 08ada5a7a618" in page.words
    assert "Retry 1 item" in page.words
    cache.add(late)
    [retry] = {each.url for each in visitor.send_twice(page, "/retry")}
    assert "1 item: 1 stored" in visitor.showing(retry, "Took").words
    assert len(visitor.get("/jobs").tree.xpath("//li//a")) == 2
    assert visitor.send(form, "/submit", hashes=good).url not in (url, retry)


def test_the_commonest_cause_leads_and_cancelled_items_are_no_failures(serve, cache):
    service = serve(workers=1, retries=0)
    visitor, batch = Visitor(service), cache.add(*torrents(6))
    cache.script |= {each: [reply(502)] for each in batch[:3]} | {batch[3]: [hang]}
    session_id = service.submit(batch)
    wait_for(
        lambda: (
            service.soap.status(session_id).failed == 3
            and service.soap.status(session_id).stored == 2
        )
    )
    page = visitor.send(visitor.job(session_id), "/cancel")
    message = service.receiver.wait(session_id)["message"]
    assert message.startswith("Commonest failure, network_error: 127.0.0.1")
    assert message.index("HTTP 502") < message.index("6 items")
    assert page.tree.xpath("//p[@class='cause']/strong/text()") == ["Network error:"]
    assert "Failed 3" in page.words
    assert "5 of 6 · 3 failed · 1 cancelled" in visitor.get("/jobs").words
    assert "2 done 3 failed" in visitor.get("/").words


def test_a_waiting_job_names_the_cache_that_is_down(serve):
    service = serve(workers=1, caches=f"http://127.0.0.1:{free_port()}/{{hash}}")
    service.submit([unknown_hash() for _ in range(30)])
    assert "refused" in Visitor(service).showing("/jobs/1", "is failing").words


def test_a_waiting_job_names_the_database_that_is_down(serve, cache):
    with databases.PostgreSQL() as server, server.database() as db:
        service, [slow] = serve(workers=1), cache.add(torrent())
        cache.script[slow].append(reply(503))
        service.submit([slow], **db.arguments)
        server.crash()
        assert "refused" in Visitor(service).showing("/jobs/1", "Its database cannot be used").words


def rows_and_tabs(visitor, job_url):
    """Each tab's name, with the count that it shows and the number of rows behind it."""
    page = visitor.showing(job_url, "Took")
    tabs = {}
    for tab in page.tree.xpath("//nav[@aria-label='Outcome']/a"):
        name, count = tab.text.rsplit(" ", 1)
        rows = visitor.get(tab.get("href")).tree.xpath("//section[@id='items']//li[@data-key]")
        tabs[name] = int(count), len(rows)
    return tabs


def test_every_line_without_a_hash_stays_with_its_job(service, visitor):
    good, logged = service.cache.add(*torrents(2))
    zeros = "0a" * 20
    typed = [good, zeros.replace("0", "O"), f"{zeros[:20]}-{zeros[20:]}", good]
    typed += [f"{zeros[:20]}\u200b{zeros[20:]}", "#REF!", "see https://x.example/?passkey=k3y"]
    log = f"2021-03-14T10:00:00Z Hash[{logged}]\nconnected to 203.0.113.9\n"
    files = {"file": ("dht.log", log.encode())}
    sent = visitor.send(visitor.get("/submit"), "/submit", hashes="\n".join(typed), files=files)
    page = visitor.showing(sent.url, "Took")

    lines = page.tree.xpath("//section[@id='items']//li//bdi/text()")
    assert [each.split(":")[0] for each in lines] == [
        *(f"the pasted text, line {number}" for number in (2, 3, 5, 6, 7)),
        "the file dht.log, line 2",
    ]
    assert f"{zeros[:20]}<U+200B>{zeros[20:]}" in lines[2]
    assert not any(each in page.text for each in ("Succeeded", "k3y", "203.0.113.9"))
    assert "1 repeat of a hash" in page.words
    assert "First seen2021-03-14 10:00:00" in visitor.get(f"/torrents/{logged}").words


def test_a_site_job_lists_its_pages_under_tabs_that_count_them(serve, stack):
    links = "".join(f'<a href="{each}">x</a>' for each in ("/a", "/gone", "/down", "/t.torrent"))
    pages = {"/": links, "/a": "A", "/down": reply(503), "/t.torrent": reply(200, torrent().data)}
    site = stack.enter_context(Site(pages))
    visitor = Visitor(serve(workers=1, crawl_private=True, retries=0))
    url = visitor.send(visitor.get("/submit/site"), "/site", startUrls=site.url).url
    counts = {"All": 5, "Failed": 2, "Read": 2, "Stored": 1, "Not found": 1, "Network error": 1}
    assert rows_and_tabs(visitor, url) == {name: (n, n) for name, n in counts.items()}
    listed = visitor.get("/jobs").tree.xpath("normalize-space(//ul[@class='rows jobs'])")
    assert "127.0.0.1" in listed
    assert "2 pages read · 2 pages failed · 1 of 1" in listed


def test_a_failed_job_says_that_its_last_retry_succeeded(serve, cache):
    visitor, late = Visitor(serve(workers=1)), torrent()
    first = visitor.send(visitor.get("/submit"), "/submit", hashes=late.hash)
    second = visitor.send(visitor.showing(first.url, "Took"), "/retry")
    visitor.showing(first.url, "Its retry failed too")
    cache.add(late)
    visitor.send(visitor.showing(second.url, "Took"), "/retry")
    visitor.showing(first.url, "Its retry succeeded")
    assert visitor.get("/jobs").words.count("its retry succeeded") == 2


def test_new_jobs_do_not_shift_the_second_page_of_the_list(serve):
    service = serve(workers=1)
    visitor = Visitor(service)
    oldest, *_ = (service.submit(["x"]) for _ in range(26))
    [following] = visitor.get("/jobs").tree.xpath("//a[@rel='next']/@href")
    service.submit(["x"])
    assert visitor.get(f"/jobs{following}").tree.xpath("//li//a/text()") == [f"Session {oldest}"]


@pytest.mark.both_modes
def test_an_owed_callbacks_login_can_be_corrected_and_the_callback_given_up(serve, receiver):
    service = serve(workers=1)
    visitor = Visitor(service)
    receiver.script += [reply(401)] * 1000
    service.submit(["x"], callbackAddr=receiver.url.replace("://", "://me:mistyped@"))
    page = visitor.showing("/jobs/1", "HTTP 401")
    assert "user as well" in visitor.send(page, "/resend", callback_password="right").words
    visitor.send(page, "/resend", callback_user="me", callback_password="right")
    wait_for(lambda: receiver.seen[-1].headers["Authorization"] == "Basic bWU6cmlnaHQ=")

    for each in visitor.send_twice(page, "/give-up"):
        assert ("Gave the callback up" in each.words, "Abandoned" in each.words) == (True, True)
    assert "Callbacks owed0" in visitor.get("/").words
    assert service.ledger("SELECT callback_secret FROM job") == [{"callback_secret": None}]


def test_cancelling_a_job_that_has_ended_says_so(serve, cache):
    service, [slow] = serve(workers=1, retries=0), cache.add(torrent())
    visitor = Visitor(service)
    cache.script[slow].append(hang)
    session_id = service.submit([slow], timeout=3)
    page = visitor.job(session_id)
    service.receiver.wait(session_id)
    assert "nothing was cancelled" in visitor.send(page, "/cancel").words

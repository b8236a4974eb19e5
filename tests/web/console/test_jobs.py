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

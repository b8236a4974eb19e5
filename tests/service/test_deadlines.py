"""A job whose deadline passes says what it was waiting for."""

import pytest

from tests.support import wait_for
from tests.support.service import sqlite_locked
from tests.support.torrents import torrents
from tests.support.web import Site, hang, reply


@pytest.mark.both_modes
def test_it_names_the_cache_and_its_last_error(serve, cache):
    service, cache.always = serve(workers=1), reply(503)
    callback = service.crawl([f"{n:040x}" for n in range(3000)], timeout=3)
    awaited = f"waited for the cache {cache.url.partition('//')[2]} (last error: HTTP 503)"
    assert (callback["status"], awaited in callback["message"]) == (-1, True)
    results = service.soap.results(callback["sessionId"], "timeout", limit=3000)
    assert len(results) > 2500
    # A chunk that is claimed at the last moment is still being looked up in the catalogue.
    others = [each.reason for each in results if awaited not in each.reason]
    assert len(others) < len(results) / 2
    assert all("waited for the database" in reason for reason in others)
    wait_for(
        lambda: any(
            "timedOut=" in line and "HTTP 503" in line for _, line in service.events("fetch.failed")
        )
    )


def test_each_video_names_its_own_site(serve, stack):
    service = serve(workers=1, crawl_private=True, retries=9)
    busy, silent = (stack.enter_context(Site({"/v": each})) for each in (reply(503), hang))
    service.command("migrate")
    service.rows(
        "INSERT INTO video (id, url) VALUES (1, ?), (2, ?)", f"{busy.url}/v", f"{silent.url}/v"
    )
    reasons = [each["reason"] for each in service.crawl([], videoIds=[1, 2], timeout=3)["failures"]]
    assert reasons[0].endswith(f":{busy.server_port} (last error: HTTP 503)")
    assert reasons[1].endswith(f"the site 127.0.0.1:{silent.server_port}")


def test_it_names_a_database_that_is_locked(serve, cache):
    service, batch = serve(workers=1), cache.add(*torrents(3))
    service.crawl(batch[:1])
    with sqlite_locked(service.folder / "data/catalogues/catalogue.sqlite3"):
        callback = service.crawl(batch[1:], timeout=3)
    assert "waited for the database embedded:catalogue" in callback["message"]

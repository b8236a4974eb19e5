"""Sites whose pages are each linked from many others."""

import json
import os
import random
import signal
from collections import Counter

from tests.support import wait_for
from tests.support.crawls import links, magnet, start
from tests.support.torrents import torrents


def dense_site(site, count, made):
    chance = random.Random(6)
    for n in range(count):
        onward = [(2 * n + 1) % count, (2 * n + 2) % count, *chance.sample(range(count), 15)]
        site.pages[f"/{n}"] = links(*(f"/{each}" for each in onward), magnet(made[n % len(made)]))


def test_no_page_is_fetched_twice_whichever_worker_finds_it(crawler, site):
    crawler.cache.add(*(made := torrents(40)))
    dense_site(site, 1200, made)
    result = crawler.command(
        "discover",
        f"{site.url}/0",
        "--max-depth=99",
        "--max-pages=0",
        "--server",
        crawler.url,
        "--json",
    )
    summary = json.loads(result.stdout)
    assert [summary[each] for each in ("status", "pages", "total", "stored")] == [0, 1200, 40, 40]
    assert Counter(site.paths) == Counter(list(site.pages))


def test_a_crawl_outlives_kills_and_misses_no_page(serve, cache, site):
    service = serve(crawl_private=True, host_rate=300)
    cache.add(*(made := torrents(30)))
    dense_site(site, 700, made)
    session_id = start(service, f"{site.url}/0", maxDepth=99)
    wait_for(lambda: len(site.seen) > 100)
    os.kill(service.workers()[0], signal.SIGKILL)
    wait_for(lambda: len(site.seen) > 400)
    service.kill()
    service.start()
    callback = service.receiver.wait(session_id)
    assert [callback[each] for each in ("status", "pages", "total", "stored")] == [0, 700, 30, 30]
    assert set(site.paths) == set(site.pages)
    assert service.rows("SELECT DISTINCT hits FROM torrent") == [{"hits": 1}]

import pytest

from tests.support import wait_for
from tests.support.feeds import KEY, NAMES
from tests.support.service import Service
from tests.support.torrents import torrent
from tests.support.web import Cache, Receiver


@pytest.fixture(scope="module")
def indexer(tmp_path_factory):
    """A service whose console catalogue has NAMES, each a day newer than the one before."""
    settings = {"api_keys": f"other, {KEY}", "workers": 1}
    with (
        Cache() as cache,
        Receiver() as receiver,
        Service(
            tmp_path_factory.mktemp("indexer"), receiver, caches=cache.template, **settings
        ) as service,
    ):
        hashes = cache.add(*(torrent(name, size=2**30) for name in NAMES))
        service.crawl(hashes)
        wait_for(lambda: not service.rows("SELECT * FROM infoant_unparsed"))
        for day, infohash in enumerate(hashes, 10):
            change = "UPDATE torrent SET first_seen = ? WHERE infohash = ?"
            service.rows(change, f"2024-05-{day} 00:00:00.000000", infohash)
        service.rows(
            "UPDATE torrent SET seeders = 5, leechers = 2 WHERE name LIKE 'Sintel.2010.1080p%'"
        )
        yield service

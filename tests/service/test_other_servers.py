"""Other versions of the databases, and a pooler in front of one."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from infoant.core.errors import DatabaseUnusable
from infoant.core.sql.sqlite import require_usable_sqlite
from tests.support.catalogues import pools, store
from tests.support.cluster import Cluster
from tests.support.databases import MySQL, PgBouncer, from_conda
from tests.support.service import Service, infoant
from tests.support.torrents import torrent, torrents

pytestmark = pytest.mark.matrix


@pytest.mark.parametrize("version", ["8.4", "9"])
def test_mysql(version, service, stack, tmp_path):
    db = stack.enter_context(stack.enter_context(MySQL(version)).database())
    db.run("CREATE TABLE video (id INT, title TEXT, url TEXT)")
    assert "Added" in infoant(tmp_path, "migrate", "--db", db.option).stdout
    assert service.soap.checkDatabase(**db.arguments).message.endswith("is ready")
    batch = service.cache.add(torrent("长江 🎬 film"), *torrents(50))
    assert service.crawl(batch, **db.arguments)["stored"] == 51
    assert service.crawl(batch, **db.arguments)["known"] == 51
    assert [each.name for each in service.soap.search(query="长江", **db.arguments)] == [
        "长江 🎬 film"
    ]

    assert infoant(tmp_path, "migrate", "--db", db.option, table_prefix="ant_").returncode == 0
    catalogue = pools(table_prefix="ant_").check(db.target)
    db.run("SET GLOBAL super_read_only = ON")
    threading.Timer(0.5, db.run, ["SET GLOBAL read_only = OFF"]).start()
    assert store(catalogue, torrents(1)) == ["stored"]


def test_a_catalogue_and_a_ledger_behind_pgbouncer(
    database_servers, stack, tmp_path, cache, receiver
):
    pooler = stack.enter_context(PgBouncer(database_servers("postgresql")))
    cluster = stack.enter_context(Cluster(tmp_path, receiver, pooler, caches=cache.template))
    batches = [cache.add(*torrents(50)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        callbacks = list(pool.map(cluster.crawl, batches))
    assert [(each["status"], each["stored"]) for each in callbacks] == [(0, 50)] * 4
    assert "service.error" not in cluster.log


def test_the_oldest_sqlite(tmp_path, cache, receiver):
    library = from_conda("sqlite-3.32") / "lib/libsqlite3.so"
    # Python was built for a newer one, and must not look for functions that it never calls.
    (tmp_path / "sitecustomize.py").write_text("import os, sys; sys.setdlopenflags(os.RTLD_LAZY)")
    old = {"LD_PRELOAD": library, "PYTHONPATH": tmp_path}
    service = Service(tmp_path, receiver, workers=1, caches=cache.template, **old)
    service.forked = False
    with service:
        [worker] = service.workers()
        assert "sqlite-3.32" in Path(f"/proc/{worker}/maps").read_text()
        batch = cache.add(*(torrent(f"film {n}") for n in range(1100)))
        assert service.crawl(batch)["stored"] == service.crawl(batch)["known"] == 1100
        assert len(service.soap.search("", 0, "catalogue", query="film", limit=1000)) == 1000
        assert service.crawl([], videoIds=[1, 2])["failed"] == 2
        assert "service.error" not in service.log


def test_an_older_sqlite_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(DatabaseUnusable, match=r"older than 3\.32"):
        require_usable_sqlite.__wrapped__()

"""Jobs into real database servers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.databases import PASSWORD
from tests.support.torrents import torrent, torrents


@pytest.fixture(params=["postgresql", "mysql", "mssql"])
def db(request, database_servers):
    with database_servers(request.param).database() as database:
        yield database


def test_jobs_that_arrive_together_make_the_tables_and_share_the_rows(service, db):
    advertised = torrent("[www.example.com]古琴", [("01.ape", 2**33), ("更多.url", 9)])
    batch = service.cache.add(advertised, *torrents(299))
    with ThreadPoolExecutor(4) as pool:
        callbacks = list(pool.map(lambda _: service.crawl(batch, **db.arguments), range(4)))
    assert [each["status"] for each in callbacks] == [0] * 4
    assert sum(each["stored"] for each in callbacks) == 300
    assert db.rows("SELECT hits, count(*) FROM torrent GROUP BY hits") == [(4, 300)]
    assert db.rows(
        "SELECT name, category, language, file_count, path, size FROM torrent "
        f"JOIN torrent_file ON torrent_id = id WHERE infohash = '{advertised.hash}'"
    ) == [("古琴", "music", "zh", 2, "01.ape", 2**33)]
    assert PASSWORD not in service.log


def test_an_open_pool_never_serves_a_wrong_password(service, db):
    for _ in range(4):
        assert service.soap.checkDatabase(**db.arguments).status == 0
    for wrong in ("not the password", ""):
        for _ in range(3):
            assert (
                service.soap.run(**service.request(["x"], **db.arguments | {"dbpw": wrong})) == -2
            )


def test_check_database_and_the_log_say_why(service, db):
    db.run("CREATE TABLE torrent (theirs INT)")
    check = service.soap.checkDatabase(**db.arguments)
    assert check.status == -2
    assert "a table torrent that infoant did not make" in check.message
    assert any("did not make" in line for _, line in service.events("db.connect_failed"))


def test_dbname_cannot_carry_driver_options(service, db):
    for suffix in (" sslmode=disable", "?charset=latin1", ";app=x"):
        check = service.soap.checkDatabase(**db.arguments | {"dbname": db.target.name + suffix})
        assert check.status == -2
    assert db.tables() == set()


def test_driver_options_and_the_default_type_apply(serve, database_servers):
    service = serve(db_type="postgresql", db_options="postgresql.sslmode=require", workers=1)
    arguments = database_servers("postgresql").admin.arguments | {"dbType": None}
    assert "SSL was required" in service.soap.checkDatabase(**arguments).message

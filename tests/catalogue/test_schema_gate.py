"""Nothing gets a catalogue until its schema is current, and a migration gives way to others."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from infoant.catalogue.errors import Upgrading
from infoant.catalogue.schema import MIGRATIONS
from infoant.core.errors import DatabaseUnusable
from infoant.core.timers import timers
from tests.support import wait_for
from tests.support.catalogues import pools, store
from tests.support.databases import PASSWORD, PostgreSQL, new_name
from tests.support.service import infoant
from tests.support.torrents import torrents

VERSION = "SELECT version_num FROM infoant_version"


@pytest.fixture(params=["postgresql", "mysql"])
def server_db(request, database_servers, stack):
    return stack.enter_context(database_servers(request.param).database())


def make_old(db):
    old = pools().build(db.target)
    MIGRATIONS.upgrade(old.database, to="0004")
    old.close()


def script(tmp_path, db, *options):
    return infoant(tmp_path, "migrate", "--sql", "--db", db.option, *options).stdout


def columns(db, table):
    with db.connect() as connection:
        return [each["name"] for each in sa.inspect(connection).get_columns(table)]


def test_a_job_that_was_never_checked_gets_a_migrated_catalogue(db):
    make_old(db)
    assert store(pools().get(db.target), torrents(2)) == ["stored"] * 2
    assert db.rows(VERSION) == [(MIGRATIONS.head,)]


def test_without_auto_migrate_a_job_waits_for_the_command(db, tmp_path):
    make_old(db)
    catalogue = pools(auto_migrate=False).get(db.target)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(store, catalogue, torrents(2))
        wait_for(lambda: "run `infoant migrate`" in catalogue.outage)
        infoant(tmp_path, "migrate", "--db", db.option)
        assert job.result() == ["stored"] * 2


def test_a_migration_gives_way_to_a_reader_and_says_what_it_waits_for(server_db):
    make_old(db := server_db)
    catalogues = pools(db_patience=1)

    def refusal(_):
        with pytest.raises(Upgrading) as caught:
            catalogues.check(db.target)
        return str(caught.value)

    with ThreadPoolExecutor(21) as threads, db.connect() as reader:
        reader.exec_driver_sql("SELECT * FROM torrent")
        messages = list(threads.map(refusal, range(20)))
        assert all("from 0004" in each and "waits for a lock" in each for each in messages)
        assert "torrent ADD seeders" in messages[0]
        [catalogue] = catalogues.in_use()
        pool = catalogue.database.engine.pool
        assert pool.checkedin() + pool.checkedout() <= 2  # they are not counted at one moment
        assert threads.submit(db.rows, "SELECT count(*) FROM torrent").result(20) == [(0,)]
        job = threads.submit(store, catalogue, torrents(2))
        wait_for(lambda: "waits for a lock" in catalogue.outage)
        refusal(0)  # so the job has now waited beyond its patience
        reader.rollback()
        assert job.result() == ["stored"] * 2
    assert catalogues.check(db.target) is catalogue


def test_a_command_waits_for_a_migration_that_run_does_not(
    database_servers, stack, cache, tmp_path
):
    make_old(db := stack.enter_context(database_servers("postgresql").database()))
    crawl = ["crawl", *cache.add(*torrents(2)), "--db", db.option]
    with ThreadPoolExecutor() as threads, db.connect() as reader:
        reader.exec_driver_sql("SELECT * FROM torrent")
        command = threads.submit(infoant, tmp_path, *crawl, caches=cache.template, workers=1)
        tries = set()
        waiting = (
            "SELECT waitstart FROM pg_locks WHERE relation = 'torrent'::regclass AND NOT granted"
        )
        wait_for(lambda: tries.update(db.rows(waiting)) or len(tries - {(None,)}) > 2)
    assert "waits for a lock that is held by a client with pid" in command.result().stderr
    assert "2 stored" in command.result().stdout


def test_a_database_that_is_away_at_start_is_migrated_when_it_is_back(serve, stack):
    server = stack.enter_context(PostgreSQL())
    make_old(db := stack.enter_context(server.database()))
    server.crash()
    service = serve(console_db=db.option, workers=1)
    wait_for(lambda: service.events("db.pool"))
    server.start()
    wait_for(lambda: db.rows(VERSION) == [(MIGRATIONS.head,)])


def test_a_password_that_was_changed_is_refused(server_db, monkeypatch):
    monkeypatch.setattr(timers, "login_trust", 0.1)
    db, user = server_db, new_name()
    pools().check(db.target).close()
    is_mysql = db.target.type == "mysql"
    login, tables = (
        ("IDENTIFIED BY", "*") if is_mysql else ("PASSWORD", "ALL TABLES IN SCHEMA public")
    )
    db.run(f"CREATE USER {user} {login} '{PASSWORD}'", f"GRANT ALL ON {tables} TO {user}")
    catalogues, target = pools(), db.as_user(user).target
    running = catalogues.check(target)
    time.sleep(0.2)
    assert catalogues.check(target) is running
    db.run(f"ALTER USER {user} {login} 'another'")
    time.sleep(0.2)
    for reading in (False, True):
        with pytest.raises(DatabaseUnusable, match=r"authentication failed|Access denied"):
            catalogues.check(target, reading=reading)
    assert store(running, torrents(1)) == ["stored"]  # a job that was accepted goes on


def test_the_script_upgrades_and_leaves_the_masters_demand_alone(db, tmp_path):
    make_old(db)
    db.run("CREATE TABLE demand (theirs INT)")
    assert db.run_script(script(tmp_path, db, "--since", "0004")) == ""
    assert (db.rows(VERSION), columns(db, "demand")) == ([(MIGRATIONS.head,)], ["theirs"])


def test_the_script_stops_at_its_first_error(db, tmp_path):
    make_old(db)
    db.run("ALTER TABLE torrent ADD leechers INT")
    assert "leechers" in db.run_script(script(tmp_path, db, "--since", "0004"))
    assert db.rows(VERSION) == [("0004",)]
    assert "counted_at" not in columns(db, "torrent")
    assert "not at version 0005" in db.run_script(script(tmp_path, db, "--since", "0005"))
    assert "gone_at" not in columns(db, "page_record")


def test_neither_the_script_nor_the_service_alters_a_masters_torrent(db, tmp_path):
    db.run("CREATE TABLE torrent (id INT)")
    assert "torrent exists already" in db.run_script(script(tmp_path, db))
    assert db.tables() == {"torrent"}
    db.run("CREATE TABLE infoant_version (version_num VARCHAR(32))")
    db.run("INSERT INTO infoant_version VALUES ('0004')")
    assert db.run_script(script(tmp_path, db, "--since", "0004"))
    with pytest.raises(DatabaseUnusable, match="a table torrent that infoant did not make"):
        pools().check(db.target)
    assert columns(db, "torrent") == ["id"]


def test_a_slow_write_is_not_taken_for_a_dead_database(db):
    catalogue = pools(db_patience=1).check(db.target)

    def slow(connection):
        for _ in range(15):
            time.sleep(0.1)
            connection.exec_driver_sql("SELECT 1")
        return "done"

    assert catalogue.write(slow) == "done"
    catalogue.close()

import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from infoant.catalogue import pools as pools_module
from infoant.catalogue import tables
from infoant.catalogue.schema import MIGRATIONS
from infoant.catalogue.target import Target
from infoant.core.errors import DatabaseUnusable
from infoant.videos.table import video
from tests.support import PROJECT, wait_for
from tests.support.catalogues import pools, store
from tests.support.databases import PASSWORD, new_name
from tests.support.service import infoant
from tests.support.torrents import torrents

VERSION = "SELECT version_num FROM infoant_version"


def is_portable(name, *_):
    return not (name or "").startswith(
        ("infoant_fts", "infoant_gin", "infoant_page_fts", "infoant_page_gin")
    )


def drift(db):
    with db.connect() as connection:
        options = {"version_table": "infoant_version", "include_name": is_portable}
        context = MigrationContext.configure(connection, opts=options)
        return compare_metadata(
            context, [tables.metadata, *([video.metadata] if "video" in db.tables() else [])]
        )


def test_the_migrations_make_the_tables_that_the_code_expects(catalogue, db):
    assert drift(db) == []


def test_several_processes_may_migrate_together(db):
    script = """
import sys
from infoant.catalogue.target import Target
from tests.support.catalogues import pools
catalogues = pools()
print(flush=True); input()
catalogues.check(Target.from_option(sys.argv[1]))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    racers = [
        subprocess.Popen([sys.executable, "-c", script, db.option], cwd=PROJECT, **pipes)
        for _ in range(3)
    ]
    for each in racers:
        each.stdout.readline()
    for each in racers:
        each.stdin.write(b"\n")
        each.stdin.flush()
    assert [each.communicate()[1] for each in racers] == [b""] * 3
    assert db.rows(VERSION) == [(MIGRATIONS.head,)]


def test_someone_elses_torrent_table_is_left_alone(db):
    db.run("CREATE TABLE torrent (theirs INT)")
    with pytest.raises(DatabaseUnusable, match="a table torrent that infoant did not make"):
        pools().check(db.target)
    assert db.tables() == {"torrent"}


def test_a_newer_schema_is_left_alone(catalogue, db):
    db.run("UPDATE infoant_version SET version_num = '9999'")
    with pytest.raises(DatabaseUnusable, match="9999 is newer"):
        pools().check(db.target)
    assert db.rows(VERSION) == [("9999",)]


def test_without_auto_migrate_only_the_command_changes_a_schema(db, tmp_path):
    with pytest.raises(DatabaseUnusable, match="run `infoant migrate`"):
        pools(auto_migrate=False).check(db.target)
    assert db.tables() == set()
    result = infoant(tmp_path, "migrate", "--db", db.option, auto_migrate="false")
    assert result.stdout == f"{db.target} is at schema version {MIGRATIONS.head}\n"
    pools(auto_migrate=False).check(db.target).close()


def test_the_printed_ddl_makes_a_working_catalogue(db, tmp_path):
    script = infoant(tmp_path, "migrate", "--sql", "--db", db.option).stdout
    assert db.tables() == set()
    assert db.run_script(script) == ""
    assert drift(db) == []
    catalogue = pools(auto_migrate=False).check(db.target)
    assert store(catalogue, torrents(2)) == ["stored"] * 2
    catalogue.close()


def test_mysql_finishes_a_migration_that_was_cut_off(database_servers):
    with database_servers("mysql").database() as db:
        pools().check(db.target).close()
        db.run("DELETE FROM infoant_version", "DROP TABLE infoant_receipt, infoant_backfill")
        pools().check(db.target).close()
        assert drift(db) == []


def test_an_older_catalogue_opens_whole_and_is_backfilled_in_the_background(db, service):
    if db.target.type == "sqlite":
        db = db.embedded_in(service, "older")
    old = pools().build(db.target)
    MIGRATIONS.upgrade(old.database, to="0001")
    old.close()
    name, now = "[www.example.com]长江.mkv", tables.utc_now()
    same = {
        "raw_name": name,
        "name": name,
        "total_size": 9,
        "file_count": 1,
        "private": False,
        "hits": 4,
    }
    same |= {"first_seen": now, "last_seen": now, "source": "old"}
    with db.connect() as connection, connection.begin():
        connection.execute(
            sa.insert(tables.torrent), [same | {"infohash": f"{n:040x}"} for n in range(1100)]
        )
        files = sa.select(
            tables.torrent.c.id, sa.literal(0), *tables.torrent.c["raw_name", "name", "total_size"]
        )
        connection.execute(sa.insert(tables.torrent_file).from_select(tables.torrent_file.c, files))

    assert service.crawl(["f" * 39], **db.arguments)["status"] == -2
    wait_for(lambda: not db.rows("SELECT name FROM infoant_backfill"))
    columns = "name, category, language, hits"
    summary = f"SELECT {columns}, count(*) FROM torrent GROUP BY {columns}"
    assert db.rows(summary) == [("长江.mkv", "movie", "zh", 4, 1100)]
    assert db.rows("SELECT DISTINCT raw_path, path FROM torrent_file") == [(name, "长江.mkv")]


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_an_up_to_date_database_needs_no_ddl_rights_but_does_need_write_rights(
    database_servers, kind
):
    with database_servers(kind).database() as db:
        pools().check(db.target).close()
        user = new_name()
        login = f"PASSWORD '{PASSWORD}'" if kind == "postgresql" else f"IDENTIFIED BY '{PASSWORD}'"
        everything = (
            "ALL TABLES IN SCHEMA public" if kind == "postgresql" else f"{db.target.name}.*"
        )
        db.run(f"CREATE USER {user} {login}", f"GRANT SELECT, UPDATE ON {everything} TO {user}")
        with pytest.raises(DatabaseUnusable, match="denied"):
            pools().check(db.as_user(user).target)
        db.run(f"GRANT INSERT, UPDATE, DELETE ON {everything} TO {user}")
        catalogue = pools().check(db.as_user(user).target)
        assert store(catalogue, torrents(2)) == ["stored"] * 2
        catalogue.close()


def test_a_postgresql_database_that_is_not_unicode_is_refused(database_servers):
    admin, name = database_servers("postgresql").admin, new_name()
    admin.run(f"CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(DatabaseUnusable, match="LATIN1"):
        pools().check(admin.named(name).target)


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(DatabaseUnusable, match=r"infoant\[postgresql\]"):
        pools().check(Target("postgresql", "x", "127.0.0.1", 1, "me"))


def test_a_login_without_a_user_is_not_the_services_own_account():
    with pytest.raises(DatabaseUnusable, match="no user name"):
        pools().check(Target("mysql", "x", "127.0.0.1", 1))


def test_the_cache_of_pools_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(pools_module, "MAX_POOLS", 3)
    catalogues = pools(tmp_path)
    for name in "abcade":
        catalogues.check(Target("embedded", name))
    assert [each.target.name for each in catalogues.in_use()] == ["a", "d", "e"]

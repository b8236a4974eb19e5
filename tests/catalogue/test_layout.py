"""A catalogue among the master's own tables."""

import pytest
import sqlalchemy as sa

from infoant.api.search import Search
from infoant.catalogue.schema import MIGRATIONS
from infoant.catalogue.target import Target
from infoant.core.errors import DatabaseUnusable
from tests.support.catalogues import pools, store, video_tables
from tests.support.databases import new_name
from tests.support.service import infoant
from tests.support.torrents import torrent

THEIRS = {"torrent", "torrent_file", "page_record"}


@pytest.fixture(params=["postgresql", "mysql", "mssql"])
def db(request, database_servers):
    with database_servers(request.param).database() as database:
        yield database


@pytest.fixture
def postgresql(database_servers):
    with database_servers("postgresql").database() as database:
        yield database


@pytest.fixture(params=["prefix", "schema", "both"])
def layout(request):
    return {
        "table_prefix": "" if request.param == "schema" else "Ant_",
        "db_schema": "" if request.param == "prefix" else f"My-{new_name()}",
    }


def use(db, **settings):
    """Stores a torrent twice, and finds it."""
    catalogue = pools(**settings).check(db.target)
    name = new_name()
    film = torrent(f"{name} film", [("a.mkv", 5), ("b.mkv", 6)])
    assert store(catalogue, [film]) + store(catalogue, [film]) == ["stored", "known"]
    assert [each["hits"] for each in Search.read(name).run(catalogue).torrents] == [2]
    catalogue.close()


def names_in(db, schema):
    """Of tables, indexes and constraints, but for those that MySQL and SQL Server choose."""
    with db.connect() as connection:
        inspector = sa.inspect(connection)
        names = set(inspector.get_table_names(schema))
        for table in list(names):
            parts = inspector.get_indexes(table, schema)
            if db.target.type == "postgresql":
                parts += [inspector.get_pk_constraint(table, schema)]
                parts += inspector.get_foreign_keys(table, schema)
            names |= {each["name"] for each in parts if each["name"]}
    return names


def test_all_of_ours_is_placed_and_the_masters_tables_stay(db, layout):
    for name in THEIRS:
        db.run(f"CREATE TABLE {name} (id INT)", f"INSERT INTO {name} VALUES (7)")
    with pytest.raises(DatabaseUnusable, match="INFOANT_TABLE_PREFIX or INFOANT_DB_SCHEMA"):
        pools().check(db.target)
    use(db, **layout)
    video_tables(**layout).check(db.target).close()

    prefix, schema = layout["table_prefix"], layout["db_schema"] or None
    ours = names_in(db, schema) - (set() if schema else THEIRS)
    assert {f"{prefix}{name}" for name in (*THEIRS, "video", "ix_torrent_hits")} < ours
    assert [name for name in ours if not name.startswith(prefix)] == []
    assert not schema or db.tables() == THEIRS
    assert [db.rows(f"SELECT * FROM {name}") for name in THEIRS] == [[(7,)]] * 3


def test_the_printed_ddl_follows_the_layout(db, layout, tmp_path):
    db.run("CREATE TABLE torrent (id INT)")
    script = infoant(tmp_path, "migrate", "--sql", "--db", db.option, **layout).stdout
    assert db.run_script(script) == ""
    use(db, auto_migrate=False, **layout)
    video_tables(auto_migrate=False, **layout).check(db.target).close()


def test_catalogues_with_their_own_prefixes_share_a_database(db):
    for prefix in ("", "a_", "b" * 30):
        use(db, table_prefix=prefix)
        assert db.rows(f"SELECT count(*) FROM {prefix}torrent") == [(1,)]


def test_a_forgotten_prefix_makes_no_second_catalogue(db):
    use(db, table_prefix="ant_")
    with pytest.raises(DatabaseUnusable, match="set INFOANT_TABLE_PREFIX=ant_ to use"):
        pools().check(db.target)
    assert "torrent" not in db.tables()


def test_a_view_is_the_masters_too(db):
    db.run("CREATE VIEW torrent AS SELECT 1 AS id")
    with pytest.raises(DatabaseUnusable, match="did not make"):
        pools().check(db.target)


def test_an_embedded_catalogue_has_no_layout(tmp_path):
    pools(tmp_path).check(target := Target("embedded", "mine")).close()
    placed = pools(tmp_path, table_prefix="a_", db_schema="b", auto_migrate=False)
    assert store(placed.check(target), [torrent()]) == ["stored"]


def set_search_path(db, path):
    db.run("CREATE SCHEMA app", f"ALTER DATABASE {db.target.name} SET search_path = {path}")


def test_a_catalogue_outside_the_search_path_is_named(postgresql):
    use(postgresql)
    set_search_path(postgresql, "app")
    with pytest.raises(DatabaseUnusable, match="set INFOANT_DB_SCHEMA=public to use"):
        pools().check(postgresql.target)
    use(postgresql, db_schema="public")
    assert names_in(postgresql, "app") == set()


def test_a_catalogue_later_in_the_search_path_is_upgraded_where_it_is(postgresql):
    MIGRATIONS.upgrade((old := pools().build(postgresql.target)).database, to="0001")
    old.close()
    set_search_path(postgresql, "app, public")
    use(postgresql)
    assert names_in(postgresql, "app") == set()

    postgresql.run("CREATE TABLE app.torrent (id INT)")
    with pytest.raises(DatabaseUnusable, match=r"torrent means app\.torrent"):
        pools().check(postgresql.target)

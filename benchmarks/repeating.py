"""Makes a large catalogue from a smaller one, by copying its rows inside the database.

That is much faster than the write path, and each word stays as common as it was.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Table, func, insert, select

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import release, search, torrent, torrent_file

_GIN_INDEXES = "SELECT indexname, indexdef FROM pg_indexes WHERE indexname LIKE 'infoant_gin%%'"


def repeat_rows(catalogue: Catalogue, times: int) -> None:
    """Stores each torrent `times` times in all. It works on SQLite and PostgreSQL."""
    with catalogue.database.engine.connect() as connection, _bulk_loading(connection):
        count = connection.execute(select(func.max(torrent.c.id))).scalar_one()
        for number in range(1, times):
            for table in (torrent, torrent_file, release, search):
                _copy_rows(connection, table, count, number)


def _copy_rows(connection: Connection, table: Table, count: int, number: int) -> None:
    """Adds one more copy of the rows of the first `count` torrents, under new ids and hashes."""
    key = torrent.c.id if table is torrent else table.c.torrent_id
    old = torrent.c.infohash
    rotated = func.substr(old, number + 1).concat(func.substr(old, 1, number))
    changed = {key.name: key + number * count, old.name: rotated}
    rows = select(*(changed.get(each.name, each) for each in table.c)).where(key <= count)
    connection.execute(insert(table).from_select(list(table.c), rows.order_by(key)))


@contextmanager
def _bulk_loading(connection: Connection) -> Iterator[None]:
    """Puts off PostgreSQL's text indexes until the end, and leaves out its checks of keys."""
    connection.execution_options(isolation_level="AUTOCOMMIT")
    run = connection.exec_driver_sql
    if connection.dialect.name != "postgresql":
        run("PRAGMA cache_size = -1000000")
        yield
        connection.invalidate()  # so that no search gets that cache
        return
    run("SET session_replication_role = replica; SET maintenance_work_mem = '2GB'")
    indexes = run(_GIN_INDEXES).all()
    for name, _ in indexes:
        run(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        run(definition)
    run("VACUUM ANALYZE")

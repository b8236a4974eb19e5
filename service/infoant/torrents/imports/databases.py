"""Reads an index from magnetico's or bitmagnet's database, which is never written."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from sqlalchemy import (
    Connection,
    Engine,
    MetaData,
    NullPool,
    Row,
    Select,
    Table,
    create_engine,
    func,
    inspect,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchTableError

from infoant.catalogue.errors import describe
from infoant.catalogue.lookup import VERSION_TABLE
from infoant.core.errors import InfoantError
from infoant.core.text import storable
from infoant.torrents.imports.rows import BadRow, IndexRow
from infoant.torrents.imports.text_files import NotAnIndex

SQLITE_MAGIC = b"SQLite format 3\0"

_ROWS_AT_ONCE = 1000
_CONNECT_SECONDS = 10
_WAL_VERSION = b"\2"  # at byte 18 of an SQLite file
# The columns of `torrents` that tell each program's database.
_PROGRAMS = {
    "magnetico": {"info_hash", "name", "total_size", "discovered_on"},
    "bitmagnet": {"info_hash", "name", "size", "created_at"},
}


class DatabaseIndex:
    """The `Index` for a database.

    Torrents and files are read side by side, each in one query and in the same order, since an old
    magnetico has no index by which to look a torrent's files up.
    """

    unit = "row"

    def __init__(self, name: str, connection: Connection, schema: str | None) -> None:
        """Raises NotAnIndex."""
        self.name = name
        self._connection = connection
        self.program, self._schema = _find_program(connection, schema)
        self._torrents = self._table("torrents")
        self._done = 0

    @property
    def length(self) -> int:
        return self._connection.scalar(select(func.count()).select_from(self._torrents)) or 0

    @property
    def is_beside_a_catalogue(self) -> bool:
        """Whether the database has our own tables too."""
        names = inspect(self._connection).get_table_names()
        return any(name.endswith(VERSION_TABLE) for name in names)

    def position(self) -> int:
        return self._done

    def take_notes(self) -> list[str]:
        return []

    def rows(self) -> Iterator[IndexRow | BadRow]:
        is_magnetico = self.program == "magnetico"
        torrents, files = self._magnetico_queries() if is_magnetico else self._bitmagnet_queries()
        files_of = _in_step(self._stream(files))
        for torrent in self._stream(torrents):
            self._done += 1
            try:
                read = _from_magnetico if is_magnetico else _from_bitmagnet
                yield read(self._done, torrent._mapping, files_of(torrent.key))
            except (ValueError, TypeError) as error:
                yield BadRow(self._done, str(error))

    def _table(self, name: str) -> Table:
        try:
            return Table(
                name,
                MetaData(self._schema),
                autoload_with=self._connection,
                resolve_fks=False,
                include_columns=_COLUMNS,
            )
        except NoSuchTableError:
            raise NotAnIndex(f"it looks like {self.program}'s, but has no table {name}") from None

    def _stream(self, query: Select[Any]) -> Iterator[Row[Any]]:
        return iter(self._connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)))

    def _magnetico_queries(self) -> tuple[Select[Any], Select[Any]]:
        torrents = self._torrents.c
        files = self._table("files").c
        listed = select(files.torrent_id, files.path, files["size"])
        return (
            select(torrents.id.label("key"), *torrents).order_by(torrents.id),
            listed.where(files.torrent_id.is_not(None)).order_by(files.torrent_id, files.id),
        )

    def _bitmagnet_queries(self) -> tuple[Select[Any], Select[Any]]:
        torrents = self._torrents.c
        files = self._table("torrent_files").c
        sources = self._table("torrents_torrent_sources").c
        counts = (
            select(
                sources.info_hash.label("of"),
                func.max(sources.seeders).label("seeders"),
                func.max(sources.leechers).label("leechers"),
                func.max(sources.updated_at).label("counted_at"),
                # It has a placeholder from before 2001 where it knows no time.
                func.min(sources.published_at)
                .filter(func.extract("year", sources.published_at) > 2000)
                .label("published_at"),
            )
            .group_by(sources.info_hash)
            .subquery()
        )
        joined = self._torrents.outerjoin(counts, counts.c.of == torrents.info_hash)
        query = select(torrents.info_hash.label("key"), *torrents, *counts.c).select_from(joined)
        listed = select(files.info_hash, files.path, files["size"])
        return query.order_by(torrents.info_hash), listed.order_by(files.info_hash, files["index"])


_COLUMNS = [
    *set().union(*_PROGRAMS.values()),
    *("id", "torrent_id", "index", "path", "private", "files_status", "files_count", "updated_at"),
    *("seeders", "leechers", "published_at", "n_seeders", "n_leechers", "updated_on"),
]

Files = list[tuple[int, str, int]]


def _in_step(rows: Iterator[Row[Any]]) -> Callable[[Any], Files]:
    """Returns a function that gives a torrent's files, for keys that are asked in rising order."""
    groups = groupby(rows, itemgetter(0))
    current = next(groups, None)

    def files_of(key: Any) -> Files:
        nonlocal current
        while current and current[0] < key:
            current = next(groups, None)
        own: Iterable[Sequence[Any]] = current[1] if current and current[0] == key else ()
        return [(at, _text(path), int(size)) for at, (_, path, size) in enumerate(own)]

    return files_of


def _from_magnetico(number: int, row: Any, files: Files) -> IndexRow:
    return IndexRow(
        number=number,
        infohash=_infohash(row["info_hash"]),
        name=_text(row["name"]),
        total_size=int(row["total_size"]),
        files=files,
        file_count=len(files),
        first_seen=_seconds(row["discovered_on"]),
        seeders=row.get("n_seeders"),
        leechers=row.get("n_leechers"),
        counted_at=_seconds(row.get("updated_on")),
    )


def _from_bitmagnet(number: int, row: Any, files: Files) -> IndexRow:
    name = _text(row["name"])
    if row.get("files_status") == "single" and not files:
        files = [(0, name, row["size"])]
    return IndexRow(
        number=number,
        infohash=_infohash(row["info_hash"]),
        name=name,
        total_size=int(row["size"]),
        files=files,
        file_count=max(row.get("files_count") or 0, len(files)),
        private=bool(row.get("private")),
        first_seen=_seconds(min(filter(None, (row["published_at"], row["created_at"])))),
        last_seen=_seconds(row.get("updated_at")),
        seeders=row["seeders"],
        leechers=row["leechers"],
        counted_at=_seconds(row["counted_at"]),
    )


def _infohash(value: object) -> str:
    if not isinstance(value, bytes) or len(value) != 20:
        raise ValueError("its info_hash is not 20 bytes")
    return value.hex()


def _text(value: str | bytes) -> str:
    return storable(_decoded(value) if isinstance(value, bytes) else value)


def _decoded(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def _seconds(value: datetime | int | None) -> float | None:
    return value.timestamp() if isinstance(value, datetime) else value and float(value)


def _find_program(connection: Connection, schema: str | None) -> tuple[str, str | None]:
    """Returns the program whose database this is, and the schema that has its tables."""
    inspector = inspect(connection)
    # magnetico's tables may lie in a schema of its own.
    for each in [schema] if schema else [None, *inspector.get_schema_names()]:
        if inspector.has_table("torrents", each):
            present = Table(
                "torrents", MetaData(each), autoload_with=connection, include_columns=_COLUMNS
            )
            for program, columns in _PROGRAMS.items():
                if columns <= set(present.c.keys()):
                    return program, each
    raise NotAnIndex(
        "it is neither magnetico's database nor bitmagnet's; for one of ours, use `infoant copy`"
    )


@contextmanager
def open_database(source: str | Path) -> Iterator[DatabaseIndex]:
    """Opens an SQLite file or a database's URL for reading. Raises InfoantError."""
    name, password, schema, engine = _place_of(source)
    try:
        with engine.connect() as connection:
            if engine.dialect.name == "postgresql":
                # Both queries must see the same torrents, though the program may be running.
                connection.execution_options(
                    isolation_level="REPEATABLE READ", postgresql_readonly=True
                )
            yield DatabaseIndex(name, connection, schema)
    except DBAPIError as error:
        raise InfoantError(f"it cannot be read: {describe(error, password)}") from None


def name_of(source: str) -> str:
    """Returns a URL without its password and its options, which may hold one too."""
    scheme, _, rest = source.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def _place_of(source: str | Path) -> tuple[str, str, str | None, Engine]:
    """Returns a source's name, its password, any schema that it names, and an engine for it."""
    if isinstance(source, Path):
        return str(source), "", None, _sqlite_engine(source)
    try:
        url = make_url(source)
    except (ArgumentError, ValueError):
        raise NotAnIndex("it is not a URL like postgresql://user:password@host/name") from None
    backend = url.drivername.partition("+")[0]
    if backend in ("sqlite", "sqlite3"):
        return _place_of(Path(url.database or ""))
    if backend not in ("postgres", "postgresql"):
        raise NotAnIndex("only a PostgreSQL database or a local file can be imported")
    if "@" in (url.host or ""):
        raise NotAnIndex("it has an '@' in its password; write it as %40")
    schema = url.query.get("schema") or url.query.get("search_path")
    url = url.difference_update_query(["schema", "search_path"])
    try:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            poolclass=NullPool,
            connect_args={"connect_timeout": _CONNECT_SECONDS},
        )
    except ImportError:
        raise InfoantError("reading it needs the extra infoant[postgresql]") from None
    return name_of(source), url.password or "", str(schema) if schema else None, engine


def _sqlite_engine(path: Path) -> Engine:
    def connect() -> sqlite3.Connection:
        with path.open("rb") as file:
            has_log = file.read(19)[18:] == _WAL_VERSION
        # A reader of such a file would leave a log beside it. Without one, no program has it open.
        is_closed = has_log and not Path(f"{path}-wal").exists()
        uri = f"{path.absolute().as_uri()}?mode=ro&immutable={int(is_closed)}"
        connection = sqlite3.connect(uri, uri=True)
        connection.text_factory = _decoded
        return connection

    return create_engine("sqlite://", creator=connect, poolclass=NullPool)

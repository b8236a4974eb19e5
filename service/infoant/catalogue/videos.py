"""The `video` table, which the master shares and may have made itself.

So it has no numbered migration: its columns are compared with the ones that we need.
"""

from collections.abc import Mapping
from typing import Any

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Date,
    Dialect,
    Integer,
    MetaData,
    Row,
    Table,
    inspect,
    select,
    update,
)
from sqlalchemy.dialects import mssql, mysql
from sqlalchemy.schema import CreateTable

from infoant.catalogue.tables import ID, JSON_TEXT, MOMENT, TEXT, utc_now
from infoant.errors import DatabaseUnusable
from infoant.sql.database import Database
from infoant.sql.migrations import schema_lock

MASTERS_COLUMNS = ("id", "title", "url")

# In a master's MySQL table, the default character set may not be Unicode, and the row may have no
# room for long VARCHARs.
_TEXT = TEXT.with_variant(mysql.TEXT(charset="utf8mb4"), "mysql")

video = Table(
    "video",
    MetaData(),
    # The master gives the ids, which SQL Server would refuse for an identity.
    Column("id", ID, primary_key=True, autoincrement=False),
    Column("title", _TEXT),
    Column("url", _TEXT),
    Column("page_title", _TEXT),
    Column("description", _TEXT),
    Column("duration_s", Integer),
    Column("upload_date", Date().with_variant(mssql.DATE(), "mssql")),
    Column("uploader", _TEXT),
    Column("thumbnail_url", _TEXT),
    Column("view_count", BigInteger),
    Column("tags", _TEXT),
    Column("extra", JSON_TEXT),
    Column("profile", _TEXT),
    Column("crawled_at", MOMENT),
)


def prepare_video_table(database: Database, *, create: bool, alter: bool) -> None:
    """Raises DatabaseUnusable if the table needs changes that are not allowed."""
    with database.read() as connection:
        missing = _missing_columns(connection)
    if missing is None and not create:
        raise DatabaseUnusable("it has no table video; run `infoant migrate`")
    if problem := _problem(missing or [], alter=alter):
        raise DatabaseUnusable(problem)
    if missing != []:
        with database.write() as connection, schema_lock(connection):
            if (missing := _missing_columns(connection)) is None:
                video.create(connection)
            for name in missing or ():
                Operations(MigrationContext.configure(connection)).add_column(
                    "video", Column(name, video.c[name].type)
                )


def video_table_problem(database: Database) -> str:
    with database.read() as connection:
        return _problem(_missing_columns(connection) or [], alter=False)


def video_table_sql(dialect: Dialect) -> str:
    create = str(CreateTable(video).compile(dialect=dialect)).strip()
    return (
        f"-- If the master has made this table, add the columns that it lacks instead.\n{create};\n"
    )


def read_video(connection: Connection, video_id: int) -> Row[Any, Any] | None:
    query = select(video.c.title, video.c.url).where(video.c.id == video_id)
    return connection.execute(query).first()


def write_video(connection: Connection, video_id: int, columns: Mapping[str, Any]) -> bool:
    """False if the row has gone."""
    values = {**columns, "crawled_at": utc_now()}
    connection.execute(update(video).where(video.c.id == video_id), values)
    return read_video(connection, video_id) is not None


def _problem(missing: list[str], *, alter: bool) -> str:
    for name in MASTERS_COLUMNS:
        if name in missing:
            return f"its table video has no column {name}, which the master writes"
    if missing and not alter:
        return f"its table video lacks {', '.join(missing)}; run `infoant migrate` to add them"
    return ""


def _missing_columns(connection: Connection) -> list[str] | None:
    """None where there is no such table."""
    if not (inspector := inspect(connection)).has_table("video"):
        return None
    present = {column["name"].lower() for column in inspector.get_columns("video")}
    return [column.name for column in video.c if column.name not in present]

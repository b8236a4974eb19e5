"""Our own table `video`, and how its columns are added to a master's.

It has no numbered migration, since the master may have made it: its columns are compared with the
ones that we need.
"""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import BigInteger, Column, Date, Dialect, Integer, MetaData, Table, table
from sqlalchemy.dialects import mysql
from sqlalchemy.schema import CreateColumn

from infoant.catalogue.layout import own
from infoant.catalogue.lookup import FoundTable
from infoant.catalogue.tables import ID, JSON_TEXT, MOMENT, TEXT
from infoant.videos.values import ValueKind

FieldKinds = Mapping[str, Collection[ValueKind]]

# In a master's MySQL table, the default character set may not be Unicode, and the row may have no
# room for long VARCHARs.
_TEXT = TEXT.with_variant(mysql.TEXT(charset="utf8mb4"), "mysql")
_OURS: dict[str, tuple[ValueKind, Any]] = {
    "page_title": (ValueKind.TEXT, _TEXT),
    "description": (ValueKind.TEXT, _TEXT),
    "duration_s": (ValueKind.INTEGER, Integer),
    "upload_date": (ValueKind.DATE, Date),
    "uploader": (ValueKind.TEXT, _TEXT),
    "thumbnail_url": (ValueKind.URL, _TEXT),
    "view_count": (ValueKind.INTEGER, BigInteger),
    "tags": (ValueKind.LIST, _TEXT),
    "extra": (ValueKind.JSON, JSON_TEXT),
    "profile": (ValueKind.TEXT, _TEXT),
    "crawled_at": (ValueKind.DATE, MOMENT),
    "gone_at": (ValueKind.DATE, MOMENT),
}
OPTIONAL_FIELDS = {"gone_at"}  # A table works without these, and `infoant migrate` adds them.
FIELD_KINDS: FieldKinds = {name: [kind] for name, (kind, _) in _OURS.items()}

video = Table(
    own("video"),
    MetaData(),
    # The master gives the ids, which SQL Server would refuse for an identity.
    Column("id", ID, primary_key=True, autoincrement=False),
    Column("title", _TEXT),
    Column("url", _TEXT),
    *(Column(name, column_type) for name, (_, column_type) in _OURS.items()),
)


def add_columns_sql(dialect: Dialect, found: FoundTable, names: list[str]) -> list[str]:
    """Returns the statements that add these of our columns to a master's table."""
    place = dialect.identifier_preparer.format_table(table(found.name, schema=found.schema))
    clauses = [f"ADD {CreateColumn(video.c[name]).compile(dialect=dialect)}" for name in names]
    # MySQL cannot roll DDL back, so it gets all the columns in one statement.
    if clauses and dialect.name == "mysql":
        clauses = [", ".join(clauses)]
    return [f"ALTER TABLE {place} {each}" for each in clauses]

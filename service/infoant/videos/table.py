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
_OURS: dict[str, tuple[ValueKind, Any, str]] = {
    "page_title": (ValueKind.TEXT, _TEXT, "The title that the page gives."),
    "description": (ValueKind.TEXT, _TEXT, ""),
    "duration_s": (ValueKind.INTEGER, Integer, "Seconds."),
    "upload_date": (
        ValueKind.DATE,
        Date,
        "The date as the page writes it. A master's column with a time of day gets the time too, "
        "in UTC if the page states an offset.",
    ),
    "uploader": (ValueKind.TEXT, _TEXT, ""),
    "thumbnail_url": (ValueKind.URL, _TEXT, ""),
    "view_count": (ValueKind.INTEGER, BigInteger, ""),
    "tags": (ValueKind.LIST, _TEXT, "They are joined by commas."),
    "extra": (ValueKind.JSON, JSON_TEXT, "A JSON object, to which a profile's other fields go."),
    "profile": (ValueKind.TEXT, _TEXT, "The `profile/version`, or `markup/json-ld` and the like."),
    "crawled_at": (ValueKind.DATE, MOMENT, "When the page was last read."),
    "gone_at": (ValueKind.DATE, MOMENT, "When it was first found removed, until it returns."),
}
OPTIONAL_FIELDS = {"gone_at"}  # A table works without these, and `infoant migrate` adds them.
FIELD_KINDS: FieldKinds = {name: [kind] for name, (kind, _, _) in _OURS.items()}

video = Table(
    own("video"),
    MetaData(),
    # The master gives the ids, which SQL Server would refuse for an identity.
    Column("id", ID, primary_key=True, autoincrement=False),
    Column("title", _TEXT),
    Column("url", _TEXT),
    *(Column(name, column_type, doc=doc) for name, (_, column_type, doc) in _OURS.items()),
    info={
        "doc": "The master writes `id`, `title` and `url`, and a video job writes the rest. "
        "A field that the page lacks keeps its value, unless the row has got another `url`. "
        "The first video job makes the table, and only `infoant migrate` alters it."
    },
)


def add_columns_sql(dialect: Dialect, found: FoundTable, names: list[str]) -> list[str]:
    """Returns the statements that add these of our columns to a master's table."""
    place = dialect.identifier_preparer.format_table(table(found.name, schema=found.schema))
    clauses = [f"ADD {CreateColumn(video.c[name]).compile(dialect=dialect)}" for name in names]
    # MySQL cannot roll DDL back, so it gets all the columns in one statement.
    if clauses and dialect.name == "mysql":
        clauses = [", ".join(clauses)]
    return [f"ALTER TABLE {place} {each}" for each in clauses]

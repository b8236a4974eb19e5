"""Checks that a database holds this service's catalogue, and brings it up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from infoant.catalogue.tables import metadata
from infoant.errors import DatabaseUnusable
from infoant.sql.migrations import Migrations

MIGRATIONS = Migrations(Path(__file__).with_name("migrations"), "infoant_version")


def schema_version(connection: Connection) -> str | None:
    """None where there is no catalogue yet. Raises DatabaseUnusable for one that is not ours."""
    if connection.dialect.name == "postgresql":
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise DatabaseUnusable(f"its encoding is {encoding}; create it with ENCODING 'UTF8'")

    present = _table_names(connection)
    if MIGRATIONS.version_table not in present:
        if foreign := present & metadata.tables.keys():
            raise DatabaseUnusable(
                f"it has a table {min(foreign)} that infoant did not make; "
                "use another database or schema"
            )
        return None
    version = MIGRATIONS.version(connection)
    if version == MIGRATIONS.head and not present >= metadata.tables.keys():
        # Look again, since another process may have finished a migration meanwhile.
        for missing in sorted(metadata.tables.keys() - _table_names(connection)):
            raise DatabaseUnusable(f"its table {missing} is missing, or hidden from this login")
    return version


def _table_names(connection: Connection) -> set[str]:
    names = inspect(connection).get_table_names()
    is_case_sensitive = connection.dialect.name in ("postgresql", "mysql")
    return {name if is_case_sensitive else name.lower() for name in names}

"""Finds this service's catalogue in a database, and gives the migrations for that place."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect

from infoant.catalogue.layout import Layout
from infoant.catalogue.lookup import VERSION_TABLE, FoundTable, Lookup
from infoant.catalogue.tables import REQUIRED_TABLES
from infoant.core.errors import DatabaseUnusable
from infoant.core.sql.migrations import Migrations

if TYPE_CHECKING:
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext


def _placed_operations(context: "MigrationContext", layout: Layout) -> "Operations":
    from infoant.catalogue.ddl import PlacedOperations  # it imports Alembic, which is slow

    return PlacedOperations(context, layout)


def migrations_for(layout: Layout) -> Migrations:
    """Returns the catalogue's migrations, for tables with this prefix and schema."""
    return Migrations(
        Path(__file__).with_name("migrations"),
        layout.prefix + VERSION_TABLE,
        layout.schema,
        partial(_placed_operations, layout=layout),
    )


MIGRATIONS = migrations_for(Layout())
OWN_COLUMN = "infohash_v2_short"  # every version of our `torrent` has it, and no master's would


def find_catalogue(connection: Connection, layout: Layout) -> tuple[str | None, Migrations]:
    """Returns the catalogue's version, or None if there is none yet, and its migrations.

    Raises DatabaseUnusable if the tables are not ours.
    """
    if connection.dialect.name == "postgresql":
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise DatabaseUnusable(f"its encoding is {encoding}; create it with ENCODING 'UTF8'")

    names = [layout.prefix + name for name in REQUIRED_TABLES]
    lookup = Lookup(connection, names, layout.schema)
    home = lookup.get(layout.prefix + VERSION_TABLE)
    if not home:
        _require_room(connection, lookup, names, layout)
        return None, migrations_for(layout)
    # It may lie later in the search path than where a new table would go.
    migrations = migrations_for(replace(layout, schema=home.schema))
    version = migrations.version(connection)
    if version == MIGRATIONS.head and not all(map(lookup.get, names)):
        # Look again, since another process may have finished a migration meanwhile.
        lookup = Lookup(connection, names, layout.schema)
    for name in names:
        table = lookup.get(name)
        if table and table.schema != home.schema:
            raise DatabaseUnusable(
                f"its catalogue is in the schema {home.schema}, but {name} means {table} to this "
                f"login; set INFOANT_DB_SCHEMA={home.schema}"
            )
        if not table and version == MIGRATIONS.head:
            raise DatabaseUnusable(f"its table {name} is missing, or hidden from this login")
    if version != MIGRATIONS.head and (table := lookup.get(layout.prefix + "torrent")):
        _require_ours(connection, table)
    return version, migrations


def _require_ours(connection: Connection, table: FoundTable) -> None:
    """Refuses to migrate a master's own `torrent`, beside which a failed script left a version."""
    columns = inspect(connection).get_columns(table.name, table.schema)
    if OWN_COLUMN not in {column["name"].lower() for column in columns}:
        raise _not_ours(connection, table)


def _require_room(connection: Connection, lookup: Lookup, names: list[str], layout: Layout) -> None:
    """Refuses to make a catalogue over the master's tables, or beside one that was overlooked."""
    for other in lookup.tables:
        prefix, is_catalogue, rest = other.name.rpartition(VERSION_TABLE)
        # A setting that names another place shows that a second catalogue is meant.
        is_apart = (layout.prefix and not other.is_called(layout.prefix + VERSION_TABLE)) or (
            layout.schema and not other.is_in(layout.schema)
        )
        is_another_masters = any(
            other.is_called(each.prefix + VERSION_TABLE) and other.is_in(each.schema)
            for each in layout.others
        )
        if is_catalogue and not (rest or is_apart or is_another_masters):
            settings = {
                "INFOANT_DB_SCHEMA": not other.is_in(layout.schema) and other.schema,
                "INFOANT_TABLE_PREFIX": prefix != layout.prefix and prefix,
            }
            advice = " and ".join(f"{name}={value}" for name, value in settings.items() if value)
            raise DatabaseUnusable(
                f"it has a catalogue already, with the table {other}; set {advice} to use that "
                "one, or another prefix or schema to make a second"
            )
    for table in filter(None, map(lookup.get, names)):
        raise _not_ours(connection, table)


def _not_ours(connection: Connection, table: FoundTable) -> DatabaseUnusable:
    advice = (
        "use another file"
        if connection.dialect.name == "sqlite"
        else "set INFOANT_TABLE_PREFIX or INFOANT_DB_SCHEMA to keep infoant's tables apart"
    )
    return DatabaseUnusable(f"it has a table {table.name} that infoant did not make; {advice}")

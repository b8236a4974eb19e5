"""The script that `infoant migrate --sql` prints for a DBA.

Most SQL clients go on after an error. So each database's script is written in a way that ends it
at its first error, whatever the client does. It starts by checking that the tables are ours.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import Dialect, Table, table
from sqlalchemy.schema import CreateSchema, CreateTable

from infoant.catalogue.layout import Layout, is_own, not_own, own
from infoant.catalogue.lookup import VERSION_TABLE
from infoant.catalogue.schema import OWN_COLUMN, migrations_for
from infoant.catalogue.tables import REQUIRED_TABLES

# Whether a statement would find a table. `table` is its quoted and qualified name.
_EXISTS = {
    "sqlite": "EXISTS (SELECT 1 FROM sqlite_master WHERE lower(name) = lower({name}))",
    "postgresql": "to_regclass({table}) IS NOT NULL",
    "mysql": "EXISTS (SELECT 1 FROM information_schema.tables "
    "WHERE table_schema = {schema} AND table_name = {name})",
    "mssql": "OBJECT_ID(N{table}) IS NOT NULL",
}
# Whether a table lies in the schema where this login's new tables go.
_IS_IN_DEFAULT_SCHEMA = {
    "postgresql": "to_regclass(quote_ident(current_schema()) || '.' || {table}) IS NOT NULL",
    "mssql": "OBJECT_SCHEMA_NAME(OBJECT_ID(N{table})) = SCHEMA_NAME()",
}
# After an error this makes the session read-only, so that every later statement fails too.
# MariaDB and MySQL each read only the comment that has their own name for the variable.
_MYSQL_STOP = (
    "SET /*M! tx_read_only = @@tx_read_only */ "
    "/*!80000 transaction_read_only = @@transaction_read_only */ OR @@error_count > 0;"
)


class Check(NamedTuple):
    """A condition in SQL, and what to say if it does not hold."""

    condition: str
    problem: str


class Statement(NamedTuple):
    """One statement of the script."""

    sql: str
    unless: str = ""  # a condition under which it is left out


def migration_script(
    dialect: Dialect, layout: Layout, since: str | None, optional: Sequence[Table] = ()
) -> str:
    """The script that migrates from version `since`, or from nothing.

    It also makes each `optional` table, unless there is one by that name.
    """
    names = _Names(dialect, layout)
    statements = [_create_schema(dialect, layout.schema)] if layout.schema and not since else []
    for sql in migrations_for(layout).statements(dialect, since):
        # The master may have a table of its own by this name, which stays as it is.
        is_demand = sql.startswith(f"CREATE TABLE {names.quoted(own('demand'))} ")
        statements.append(Statement(sql, names.exists(own("demand")) if is_demand else ""))
    for each in optional:
        create = str(CreateTable(each).compile(dialect=dialect)).strip()
        # A master's table by that name has neither our prefix nor our schema.
        places = dict.fromkeys([names.exists(each.name), names.exists(not_own(each.name))])
        statements.append(Statement(create, " OR ".join(places)))
    checks = _checks_of_ours(names, since) if since else _checks_of_room(names)
    return _WRITERS[dialect.name](checks, statements)


class _Names:
    """Writes SQL about tables. A name that is marked as `own` takes the prefix and the schema."""

    def __init__(self, dialect: Dialect, layout: Layout) -> None:
        self.dialect = dialect
        self.layout = layout

    def quoted(self, name: str) -> str:
        return self.dialect.identifier_preparer.format_table(table(name))

    def exists(self, name: str) -> str:
        layout = self.layout if is_own(name) else Layout()
        return _EXISTS[self.dialect.name].format(
            table=_literal(self.quoted(name)),
            name=_literal(layout.prefix + name),
            schema=_literal(layout.schema) if layout.schema else "DATABASE()",
        )


def _checks_of_room(names: _Names) -> list[Check]:
    """The checks for a new catalogue: none of its tables exists."""
    prefix = names.layout.prefix
    version = names.exists(own(VERSION_TABLE))
    checks = [Check(f"NOT ({version})", f"{prefix}{VERSION_TABLE} exists already; give --since")]
    for name in REQUIRED_TABLES:
        problem = f"the table {prefix}{name} exists already; set INFOANT_TABLE_PREFIX"
        checks.append(Check(f"NOT ({names.exists(own(name))})", problem))
    return checks


def _checks_of_ours(names: _Names, since: str) -> list[Check]:
    """The checks for an upgrade: the catalogue is at that version, and its tables are ours."""
    version = names.quoted(own(VERSION_TABLE))
    torrent = names.quoted(own("torrent"))
    checks = [
        Check(
            f"EXISTS (SELECT 1 FROM {version} WHERE version_num = '{since}')",
            f"the catalogue is not at version {since}; give --since the one in {VERSION_TABLE}",
        ),
        # On a master's own table, the column is unknown, and that error ends the script.
        Check(
            f"NOT EXISTS (SELECT {OWN_COLUMN} FROM {torrent} WHERE 1 = 0)", "torrent is not ours"
        ),
    ]
    if not names.layout.schema and (condition := _IS_IN_DEFAULT_SCHEMA.get(names.dialect.name)):
        problem = "the catalogue is not in the default schema of this login; set INFOANT_DB_SCHEMA"
        checks.append(Check(condition.format(table=_literal(version)), problem))
    return checks


def _create_schema(dialect: Dialect, schema: str) -> Statement:
    if dialect.name == "mssql":
        create = CreateSchema(schema).compile(dialect=dialect)
        return Statement(str(create), f"SCHEMA_ID(N{_literal(schema)}) IS NOT NULL")
    return Statement(str(CreateSchema(schema, if_not_exists=True).compile(dialect=dialect)))


def _for_sql_server(checks: Sequence[Check], statements: Sequence[Statement]) -> str:
    """The script as one batch.

    Each statement is in EXEC, so that it is compiled after those before it have run.
    """
    body = [
        f"IF NOT ({condition}) THROW 50000, N{_literal(problem)}, 1;"
        for condition, problem in checks
    ]
    for sql, unless in statements:
        body.append((f"IF NOT ({unless}) " if unless else "") + f"EXEC (N{_literal(sql)});")
    start = ["SET XACT_ABORT ON;", "BEGIN TRY", "BEGIN TRANSACTION;"]
    end = [
        "COMMIT;",
        "END TRY",
        "BEGIN CATCH",
        "IF @@TRANCOUNT > 0 ROLLBACK;",
        "THROW;",
        "END CATCH",
    ]
    return _paragraphs("\n".join(start), *body, "\n".join(end))


def _for_postgresql(checks: Sequence[Check], statements: Sequence[Statement]) -> str:
    """The script as one block, which is one transaction."""
    body = [
        f"IF NOT ({condition}) THEN RAISE EXCEPTION {_literal(problem)}; END IF;"
        for condition, problem in checks
    ]
    for sql, unless in statements:
        # Alembic asks for the version that it inserts, and a block has nowhere to put that.
        sql = sql.partition(" RETURNING ")[0]
        body.append(f"IF NOT ({unless}) THEN {sql}; END IF;" if unless else f"{sql};")
    return _paragraphs("DO $infoant$ BEGIN", *body, "END $infoant$;")


def _for_mysql(checks: Sequence[Check], statements: Sequence[Statement]) -> str:
    """The script as plain statements. MySQL cannot roll DDL back, so those before an error stay."""
    # Outside a stored program it cannot raise an error, but it quotes a mode that it refuses.
    body = [
        f"SET sql_mode = IF({condition}, @@sql_mode, {_literal(problem)});"
        for condition, problem in checks
    ]
    for sql, unless in statements:
        if unless:
            body.append(f"SET @infoant = IF({unless}, 'DO 0', {_literal(sql)});")
            body += ["PREPARE infoant FROM @infoant;", "EXECUTE infoant;"]
        else:
            body.append(f"{sql};")
    note = "-- The SET after each statement makes the session read-only once one has failed."
    return _paragraphs(note, *(f"{each}\n{_MYSQL_STOP}" for each in body))


def _for_sqlite(checks: Sequence[Check], statements: Sequence[Statement]) -> str:
    """The script as one transaction."""
    body = ["BEGIN IMMEDIATE"]
    for condition, problem in checks:
        body += [
            f'CREATE TEMP TABLE infoant_check (holds CONSTRAINT "{problem}" CHECK (holds))',
            f"INSERT INTO infoant_check VALUES ({condition})",
            "DROP TABLE infoant_check",
        ]
    for sql, unless in statements:
        body.append(sql.replace("TABLE", "TABLE IF NOT EXISTS", 1) if unless else sql)
    note = "-- No line ends a statement, so sqlite3 runs all as one input, and stops at an error."
    return f"{note}\n" + "\n; ".join([*body, "COMMIT;\n"])


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(texts) + "\n"


_WRITERS: dict[str, Callable[[Sequence[Check], Sequence[Statement]], str]] = {
    "mssql": _for_sql_server,
    "postgresql": _for_postgresql,
    "mysql": _for_mysql,
    "sqlite": _for_sqlite,
}

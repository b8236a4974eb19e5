"""Where infoant's own tables lie in a database: after which prefix, and in which schema.

The code names its tables plainly. Each engine adds the prefix and the schema as it writes SQL.
"""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Dialect, quoted_name

from infoant.catalogue.target import Target
from infoant.core.settings import Settings


class _OwnName(quoted_name):
    """A name that takes the prefix and the schema."""

    __slots__ = ()


def own(name: str) -> str:
    """Marks a table's or an index's name as ours. The master's may be spelt the same."""
    return _OwnName(name, None)


def not_own(name: str) -> str:
    """The same name, as the master would have it."""
    return "".join(name)


def is_own(name: str) -> bool:
    return isinstance(name, _OwnName)


@dataclass(frozen=True)
class Layout:
    """The prefix and the schema of one catalogue's tables."""

    prefix: str = ""
    schema: str | None = None  # None: wherever the server looks for this login
    # The layouts that the settings give to masters. Their catalogues may lie in the same database.
    others: tuple["Layout", ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, target: Target, settings: Settings) -> "Layout":
        """The layout for a target.

        An SQLite file is not shared with a master, so it has the plain one.
        """
        if not target.host:
            return cls()
        prefix = settings.table_prefix if target.table_prefix is None else target.table_prefix
        schema = settings.db_schema if target.db_schema is None else target.db_schema
        of_masters = [settings, *map(settings.for_master, settings.master)]
        others = tuple(cls(each.table_prefix, each.db_schema or None) for each in of_masters)
        return cls(prefix, schema or None, others)

    def apply_to(self, dialect: Dialect) -> None:
        """Makes a dialect add the prefix and the schema to each of our names."""
        prefix = self.prefix
        schema = self.schema
        usual: Any = dialect.preparer

        class Preparer(usual):
            def quote(self, name: str) -> Any:
                return super().quote(prefix + name if isinstance(name, _OwnName) else name)

            def schema_for_object(self, table: Any) -> str | None:
                return table.schema or (schema if isinstance(table.name, _OwnName) else None)

        # The class too, since MySQL's dialect makes a new one when it meets the server.
        dialect.preparer, dialect.identifier_preparer = Preparer, Preparer(dialect)

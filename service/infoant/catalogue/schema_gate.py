"""The gate that keeps all work out of a catalogue until its schema is current."""

import threading
from collections.abc import Callable

from infoant.catalogue.errors import DatabaseUnavailable, NoCatalogue, SchemaOutdated
from infoant.catalogue.layout import Layout
from infoant.catalogue.schema import find_catalogue
from infoant.catalogue.target import Target
from infoant.catalogue.upgrade import Upgrade
from infoant.core.errors import DatabaseUnusable
from infoant.core.sql.database import Database

_TURN_SECONDS = 7


class SchemaGate:
    """One pool's gate. It alone starts migrations, and at most one at a time."""

    def __init__(
        self,
        target: Target,
        database: Database,
        layout: Layout,
        *,
        migrate: bool,
        on_open: Callable[[], None],
    ) -> None:
        self.is_open = False
        self._target = target
        self._database = database
        self._layout = layout
        self._migrate = migrate
        self._on_open = on_open
        self._looking = threading.Lock()
        self._upgrade: Upgrade | None = None

    @property
    def upgrade(self) -> Upgrade | None:
        """The migration that is under way, if any."""
        upgrade = self._upgrade
        return upgrade if upgrade and upgrade.is_running else None

    def try_opening(self, *, create: bool) -> Upgrade | None:
        """Looks at the schema, and opens the gate if it is current.

        Otherwise it returns the migration to wait for, after which it must be called again. With
        `create`, that may be one which makes the tables. Raises DatabaseUnusable.
        """
        if self.is_open and self._is_still_current():
            return None
        # Callers take turns, so that many who arrive together need only one connection.
        if not self._looking.acquire(timeout=_TURN_SECONDS):
            raise DatabaseUnavailable(f"no answer within {_TURN_SECONDS} s")
        try:
            if self.is_open:
                return None
            self._upgrade = self.upgrade or self._look(create=create)
            return self._upgrade
        finally:
            self._looking.release()

    def _is_still_current(self) -> bool:
        try:
            with self._database.read() as connection:
                version, migrations = find_catalogue(connection, self._layout)
        except DatabaseUnusable:
            self.is_open = False
            raise
        self.is_open = version == migrations.head
        return self.is_open

    def _look(self, *, create: bool) -> Upgrade | None:
        """Opens the gate if the schema is current. Otherwise it starts a migration, if it may."""
        with self._database.read() as connection:
            version, migrations = find_catalogue(connection, self._layout)
        if version == migrations.head:
            self.is_open = True
            self._on_open()
            return None
        if not version and not (self._migrate and create):
            kind = DatabaseUnusable if create else NoCatalogue
            raise kind("it has no catalogue; run `infoant migrate`")
        if not self._migrate:
            raise SchemaOutdated(f"its schema is at version {version}; run `infoant migrate`")
        return Upgrade(self._target, self._database, self._layout, migrations, version)

"""Decides which embedded catalogues and which jobs a master may use.

A database server has logins of its own. An embedded catalogue has only its name, so the service
keeps the masters apart there.
"""

from collections.abc import Collection
from pathlib import Path

from sqlalchemy import Connection, insert, select

from infoant.api.access import SOLE_MASTER
from infoant.catalogue.engines import embedded_path
from infoant.catalogue.target import EMBEDDED, Target
from infoant.core.errors import DatabaseUnusable
from infoant.core.settings import Settings
from infoant.core.sql.database import Database
from infoant.jobs.ledger.tables import catalogue_owner


class NotYours(DatabaseUnusable):
    """A master asked for an embedded catalogue that it does not own."""

    def __init__(self, master: str, catalogue: str) -> None:
        super().__init__(
            "it belongs to another master or to the operators; use another dbname, or have the "
            f'operator set catalogues = ["{catalogue}"] under [master.{master}]'
        )


class Owners:
    """The ledger's record of which masters own each embedded catalogue."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, catalogue: str) -> set[str]:
        with self._database.read() as connection:
            return _owners(connection, catalogue)

    def claim(self, catalogue: str, master: str) -> set[str]:
        """Makes `master` the owner, unless the catalogue has one. Returns its owners."""
        with self._database.write(exclusive=True) as connection:
            owners = _owners(connection, catalogue)
            if owners:
                return owners
            connection.execute(insert(catalogue_owner), {"catalogue": catalogue, "master": master})
        return {master}


def _owners(connection: Connection, catalogue: str) -> set[str]:
    query = select(catalogue_owner.c.master).where(catalogue_owner.c.catalogue == catalogue)
    return set(connection.scalars(query))


class Permissions:
    """Says which embedded catalogues and which jobs each master may use."""

    def __init__(
        self,
        settings: Settings,
        owners: Owners,
        folder: Path | None,
        *,
        console: Target,
        own: Collection[Target],
    ) -> None:
        """`folder` holds the embedded catalogues. `own` are those that the settings name."""
        self._owners = owners
        self._folder = folder
        self._console = console
        self._operators = settings.operator_names
        # Any other name is an operator's, or the service's own, such as a watch's.
        self._restricted = settings.tokens.keys() - self._operators
        self._granted = {name: each.catalogues for name, each in settings.master.items()}
        self._reserved = {target.name for target in own if target.type == EMBEDDED}
        self._reserved.update(*self._granted.values())

    def job_masters(self, master: str) -> list[str]:
        """Returns the names whose jobs this master may see.

        Jobs that were submitted while there were no tokens belong to the operators.
        """
        return [master, SOLE_MASTER] if master in self._operators else [master]

    def require(self, master: str, target: Target, *, creating: bool) -> None:
        """Raises NotYours unless the master may use the catalogue.

        With `creating`, a name that is free becomes this master's.
        """
        if target.type != EMBEDDED or not self._folder or target == self._console:
            return
        name = target.name
        if name in self._granted.get(master, ()):
            return
        # The file is looked for first, since it is made only after its owner has been recorded.
        is_taken = name in self._reserved or embedded_path(self._folder, target).exists()
        owners = self._owners.of(name)
        if not (owners or is_taken):
            if not creating:
                return
            owners = self._owners.claim(name, master)
        if master in self._restricted and master not in owners:
            raise NotYours(master, name)

"""Records which masters own each embedded catalogue."""

from sqlalchemy import Connection, insert, select

from infoant.ledger.tables import catalogue_owner
from infoant.sql.database import Database


class Owners:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, catalogue: str) -> set[str]:
        with self._database.read() as connection:
            return _owners(connection, catalogue)

    def claim(self, catalogue: str, master: str) -> set[str]:
        """Makes `master` the owner, unless the catalogue has one. Returns its owners."""
        with self._database.write(exclusive=True) as connection:
            if owners := _owners(connection, catalogue):
                return owners
            connection.execute(insert(catalogue_owner), {"catalogue": catalogue, "master": master})
        return {master}


def _owners(connection: Connection, catalogue: str) -> set[str]:
    query = select(catalogue_owner.c.master).where(catalogue_owner.c.catalogue == catalogue)
    return set(connection.scalars(query))

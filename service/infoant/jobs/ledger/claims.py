"""Leased claims: how one process takes a row of the ledger for itself, and keeps it.

A claim lasts for a few seconds unless it is renewed, so a process that dies frees its rows. Each
claim raises the row's fencing number, so a process that wakes late can change nothing.
Callbacks and watches are claimed this way. Chunks are too many for it: see leases.py.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, tuple_, update

from infoant.core.errors import Superseded
from infoant.core.timers import timers


@dataclass(frozen=True)
class Claim:
    """One process's hold on the row with this key."""

    key: int | str
    fence: int


def is_leased(free_at: float) -> bool:
    """Whether a lease that ends at `free_at` still holds.

    One that ends too far ahead was taken before the clock went back, and has not been renewed
    since.
    """
    return 0 < free_at - time.time() <= 2 * timers.lease


class LeasedRows:
    """The claims on one table, which has a column `fence`."""

    def __init__(
        self, table: Table, key: Column[Any], free_at: Column[Any], *held_while: ColumnElement[bool]
    ) -> None:
        """`free_at` is when a row may be claimed. A claim also ends when `held_while` fails."""
        self._table = table
        self._key = key
        self._free_at = free_at
        self._held_while = held_while

    def take(
        self, connection: Connection, key: int | str, fence: int, free_at: float, **changes: object
    ) -> Claim | None:
        """Claims a row that was read with this `fence` and `free_at`.

        None if it has changed since.
        """
        unchanged = (self._key == key) & (self._table.c.fence == fence) & (self._free_at == free_at)
        changes |= {"fence": fence + 1, self._free_at.name: time.time() + timers.lease}
        taken = connection.execute(update(self._table).where(unchanged), changes).rowcount
        return Claim(key, fence + 1) if taken else None

    def renew(self, connection: Connection, claims: Collection[Claim]) -> int:
        """Extends the leases. Returns how many of the claims still held."""
        return self._update(connection, claims, {self._free_at.name: time.time() + timers.lease})

    def release(self, connection: Connection, claims: Collection[Claim]) -> None:
        """Gives the rows back unfinished, for any process to claim at once."""
        self._update(
            connection, claims, {self._free_at.name: time.time(), "fence": self._table.c.fence + 1}
        )

    def change(self, connection: Connection, claim: Claim, **changes: object) -> None:
        """Changes the claimed row. Raises Superseded if the claim no longer holds."""
        if not self._update(connection, [claim], {"fence": claim.fence} | changes):
            raise Superseded

    def _update(
        self, connection: Connection, claims: Collection[Claim], changes: dict[str, Any]
    ) -> int:
        # SQLite uses the key's index only for the first of these conditions.
        by_key = self._key.in_([claim.key for claim in claims])
        pairs = [(claim.key, claim.fence) for claim in claims]
        by_fence = tuple_(self._key, self._table.c.fence).in_(pairs)
        statement = update(self._table).where(by_key, by_fence, *self._held_while)
        return connection.execute(statement.values(changes)).rowcount

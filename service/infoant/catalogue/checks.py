"""Makes sure that a database is ready for a job, before the job is accepted.

Each check is a step for `Catalogue.try_once`. It looks before it makes anything, so that a
refusal leaves no table behind.
"""

from contextlib import suppress
from functools import partial

from sqlalchemy import false, insert, select, update

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import receipt
from infoant.core.errors import DatabaseUnusable
from infoant.core.timers import timers

_PROBE_SECONDS = 5
_TRIAL_WRITES = (
    insert(receipt).from_select(receipt.c.keys(), select(receipt).where(false())),
    update(receipt).where(false()).values(outcomes=""),
)


def check_catalogue(
    catalogue: Catalogue,
    *,
    create: bool = True,
    writable: bool = True,
    waits: bool = False,
) -> None:
    """Makes sure that the schema is current, and that it may be written if that is asked.

    With `waits`, it waits for a migration however long that takes.
    """
    catalogue.pass_gate(create=create, seconds=None if waits else timers.database_check)
    if writable:
        catalogue.database.try_running(*_TRIAL_WRITES)


def may_write(catalogue: Catalogue) -> bool:
    """Whether this login may write the catalogue. False too for a database that has only videos."""
    with suppress(DatabaseUnusable):
        catalogue.try_once(partial(check_catalogue, create=False), _PROBE_SECONDS)
        return True
    return False

"""What the service does for its catalogues in the background."""

import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

from infoant.catalogue.backfills import run_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import may_write
from infoant.catalogue.errors import DatabaseUnavailable
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.target import Target
from infoant.core.backoff import backoff
from infoant.core.errors import InfoantError
from infoant.sites.records.backfills import page_backfills
from infoant.sites.states import prune_states
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.releases import MODEL_PAGE, parse_waiting
from infoant.torrents.storage.receipts import prune_receipts

_PAGES_AT_A_TIME = 4
_INTERVAL_SECONDS = 3600
_BUSY_SECONDS = 1
_NAMES_WHILE_BUSY = 15


class Maintenance:
    """Runs backfills, reads release names with the model, and prunes old rows.

    Works on the operator's `own` catalogues, and on others while they have an open pool, since no
    password is kept past its job.
    """

    def __init__(
        self, catalogues: Catalogues, reclassifier: Reclassifier, own: Collection[Target] = ()
    ) -> None:
        self._catalogues = catalogues
        self._reclassifier = reclassifier
        self._open_at = dict.fromkeys(own, 0.0)
        self._failures: Counter[Target] = Counter()

    def __call__(self) -> None:
        """Does a little of whatever is due in each catalogue."""
        for target, open_at in self._open_at.items():
            if time.monotonic() >= open_at:
                pause = self._open(target)
                self._open_at[target] = time.monotonic() + pause
        for catalogue in self._catalogues.in_use():
            with suppress(InfoantError):  # the catalogue has logged it
                if time.monotonic() >= catalogue.maintenance_due_at:
                    catalogue.maintenance_due_at = time.monotonic() + _INTERVAL_SECONDS
                    if may_write(catalogue):
                        self._maintain(catalogue)
                if catalogue.has_unparsed:
                    _parse_some(catalogue)

    def _open(self, target: Target) -> float:
        """Opens, and so migrates, one of `own`. Returns the seconds until the next time."""
        try:
            self._catalogues.check(target, reading=True)
        except DatabaseUnavailable:
            self._failures[target] += 1
            return backoff(self._failures[target], first=1, longest=15)
        except InfoantError:
            pass  # whatever uses it will say why
        del self._failures[target]
        return _INTERVAL_SECONDS

    def _maintain(self, catalogue: Catalogue) -> None:
        backfills = [*self._reclassifier.backfills, *page_backfills(catalogue)]
        pages = list(islice(run_backfills(catalogue, backfills), _PAGES_AT_A_TIME))
        if len(pages) == _PAGES_AT_A_TIME:
            catalogue.maintenance_due_at = 0
        else:
            catalogue.write(prune_receipts)
            catalogue.write(prune_states)
        catalogue.has_unparsed = True


def _parse_some(catalogue: Catalogue) -> None:
    """Gives some waiting names to the model: few while jobs are storing, to leave them the time."""
    is_busy = time.monotonic() < catalogue.stored_at + _BUSY_SECONDS
    catalogue.has_unparsed = False  # first, since a job may set it meanwhile
    if parse_waiting(catalogue, _NAMES_WHILE_BUSY if is_busy else MODEL_PAGE):
        catalogue.has_unparsed = True

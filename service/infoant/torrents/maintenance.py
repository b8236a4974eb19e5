"""What the service does for its catalogues in the background."""

import time
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import may_write
from infoant.catalogue.page_index import index_old_records
from infoant.catalogue.page_states import prune_states
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.receipts import prune_receipts
from infoant.catalogue.target import Target
from infoant.errors import InfoantError
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.releases import MODEL_PAGE, parse_waiting

_PAGES_AT_A_TIME = 4
_INTERVAL_SECONDS = 3600
_BUSY_SECONDS = 1
_NAMES_WHILE_BUSY = 15


class Maintenance:
    """Works on the operator's `own` catalogues, and on others while they have an open pool, since
    no password is kept past its job."""

    def __init__(
        self, catalogues: Catalogues, reclassifier: Reclassifier, own: Collection[Target] = ()
    ) -> None:
        self._catalogues = catalogues
        self._reclassifier = reclassifier
        self._own = own
        self._open_own_at = 0.0

    def __call__(self) -> None:
        if time.monotonic() >= self._open_own_at:
            self._open_own_at = time.monotonic() + _INTERVAL_SECONDS
            for target in self._own:
                with suppress(InfoantError):  # whatever uses it will say why
                    self._catalogues.check(target, reading=True)
        for catalogue in self._catalogues.in_use():
            with suppress(InfoantError):  # the catalogue has logged it
                if time.monotonic() >= catalogue.maintenance_due_at:
                    catalogue.maintenance_due_at = time.monotonic() + _INTERVAL_SECONDS
                    if may_write(catalogue):
                        self._maintain(catalogue)
                if catalogue.has_unparsed:
                    _parse_some(catalogue)

    def _maintain(self, catalogue: Catalogue) -> None:
        pages = list(islice(self._reclassifier.backfill(catalogue), _PAGES_AT_A_TIME))
        if len(pages) == _PAGES_AT_A_TIME or catalogue.write(index_old_records):
            catalogue.maintenance_due_at = 0
        else:
            catalogue.write(prune_receipts)
            catalogue.write(prune_states)
        catalogue.has_unparsed = True


def _parse_some(catalogue: Catalogue) -> None:
    """Few while jobs are storing, so that the model takes little of their time."""
    is_busy = time.monotonic() < catalogue.stored_at + _BUSY_SECONDS
    catalogue.has_unparsed = False  # first, since a job may set it meanwhile
    if parse_waiting(catalogue, _NAMES_WHILE_BUSY if is_busy else MODEL_PAGE):
        catalogue.has_unparsed = True

"""What the service does for its catalogues in the background."""

import time
from contextlib import suppress
from itertools import islice

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import may_write
from infoant.catalogue.page_index import index_old_records
from infoant.catalogue.page_states import prune_states
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.receipts import prune_receipts
from infoant.errors import InfoantError
from infoant.torrents.reclassify import Reclassifier

_PAGES_AT_A_TIME = 4
_INTERVAL_SECONDS = 3600


class Maintenance:
    """Works only on catalogues with an open pool, since no password is kept past its job."""

    def __init__(self, catalogues: Catalogues, reclassifier: Reclassifier) -> None:
        self._catalogues = catalogues
        self._reclassifier = reclassifier

    def __call__(self) -> None:
        for catalogue in self._catalogues.in_use():
            if time.monotonic() >= catalogue.maintenance_due_at:
                catalogue.maintenance_due_at = time.monotonic() + _INTERVAL_SECONDS
                with suppress(InfoantError):  # the catalogue has logged it
                    if may_write(catalogue):
                        self._maintain(catalogue)

    def _maintain(self, catalogue: Catalogue) -> None:
        pages = list(islice(self._reclassifier.backfill(catalogue), _PAGES_AT_A_TIME))
        if len(pages) == _PAGES_AT_A_TIME or catalogue.write(index_old_records):
            catalogue.maintenance_due_at = 0
        else:
            catalogue.write(prune_receipts)
            catalogue.write(prune_states)

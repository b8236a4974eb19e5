"""What the service does for its catalogues in the background."""

import time
from contextlib import suppress
from itertools import islice
from weakref import WeakKeyDictionary

from infoant.catalogue.catalogue import Catalogue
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
        self._due: WeakKeyDictionary[Catalogue, float] = WeakKeyDictionary()

    def __call__(self) -> None:
        for catalogue in self._catalogues.in_use():
            if time.monotonic() >= self._due.get(catalogue, 0):
                self._due[catalogue] = time.monotonic() + _INTERVAL_SECONDS
                with suppress(InfoantError):  # the catalogue has logged it
                    if catalogue.may_write():
                        self._maintain(catalogue)

    def _maintain(self, catalogue: Catalogue) -> None:
        pages = list(islice(self._reclassifier.backfill(catalogue), _PAGES_AT_A_TIME))
        if len(pages) == _PAGES_AT_A_TIME:
            self._due[catalogue] = 0
        else:
            catalogue.write(prune_receipts)

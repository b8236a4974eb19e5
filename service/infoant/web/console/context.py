"""What the console's pages work with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

from flask import abort, current_app, g, request

from infoant.api.sent_forms import SentForms
from infoant.api.service import JobService
from infoant.api.sign_ins import SignIns
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.errors import NoCatalogue, NotShared
from infoant.catalogue.target import Target
from infoant.core.errors import DatabaseUnusable
from infoant.jobs.ledger.history import History
from infoant.jobs.ledger.nodes import NodeRegistry
from infoant.jobs.ledger.sources import Sources
from infoant.torrents.rules import Rules
from infoant.torrents.sources.archive import Archive
from infoant.torrents.storage.blocks import blocked_among
from infoant.watches.reports import WatchReport
from infoant.watches.schedules import Schedules

ONLY_OPERATORS = (
    "Only an operator may block or delete torrents, or lift blocks. To name one, set "
    "INFOANT_OPERATORS to a name in INFOANT_TOKENS, and restart the service."
)


@dataclass(frozen=True)
class ConsoleContext:
    """The parts of the service that the console's pages use."""

    service: JobService
    history: History
    target: Target
    archive: Archive | None
    sources: Sources
    sign_ins: SignIns
    sent_forms: SentForms
    schedules: Schedules
    rules: Rules
    registry: NodeRegistry | None  # in a cluster
    broker_is_up: Callable[[], bool]
    watches: Callable[[], list[WatchReport]]

    def catalogue(self) -> Catalogue | None:
        """Returns the catalogue, or None until something is stored. Raises DatabaseUnusable."""
        try:
            return self.service.catalogues.check(self.target, reading=True)
        except NoCatalogue:
            return None
        except NotShared as error:
            raise DatabaseUnusable(f"{error} in INFOANT_CONSOLE_DB") from None

    def writable_catalogue(self) -> Catalogue:
        """Returns the catalogue, which is made if there is none. Raises DatabaseFault."""
        return self.service.catalogues.check(self.target)

    def is_blocked(self, infohash: str) -> bool:
        catalogue = self.catalogue()
        return bool(catalogue and catalogue.read(partial(blocked_among, ids=[infohash[:40]])))


def context() -> ConsoleContext:
    """Returns the current application's ConsoleContext."""
    return cast(ConsoleContext, current_app.extensions["infoant"])


def require_operator() -> None:
    """Aborts with 403 if this request would change something, and its visitor is no operator."""
    if request.method == "POST" and not g.is_operator:
        abort(403, ONLY_OPERATORS)


def visible_master() -> str | None:
    """Returns the master whose jobs this visitor may see, or None for all masters."""
    return None if g.is_operator else cast(str, g.master)

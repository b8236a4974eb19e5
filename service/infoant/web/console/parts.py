"""What the console's pages work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from flask import current_app, g

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.faults import NoCatalogue, NotShared
from infoant.catalogue.target import Target
from infoant.desk import Desk
from infoant.errors import DatabaseUnusable
from infoant.jobs.history import History
from infoant.jobs.roster import Roster
from infoant.torrents.archive import Archive


@dataclass(frozen=True)
class Parts:
    desk: Desk
    history: History
    target: Target
    archive: Archive | None
    sources: list[str]
    roster: Roster | None  # in a cluster
    broker_is_up: Callable[[], bool]

    def catalogue(self) -> Catalogue | None:
        """None until something has been stored. Raises DatabaseUnusable."""
        try:
            return self.desk.catalogues.check(self.target, reading=True)
        except NoCatalogue:
            return None
        except NotShared as error:
            raise DatabaseUnusable(f"{error} in INFOANT_CONSOLE_DB") from None


def parts() -> Parts:
    return cast(Parts, current_app.extensions["infoant"])


def visible_master() -> str | None:
    """Whose jobs this visitor may see. None is everyone's."""
    return None if g.is_operator else cast(str, g.master)

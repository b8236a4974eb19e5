"""Refreshes the counts of seeders and leechers from trackers, in the background."""

from collections.abc import Collection
from contextlib import closing
from datetime import timedelta

from infoant.catalogue.errors import NoCatalogue, NotShared
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.tables import utc_now
from infoant.catalogue.target import Target
from infoant.core.errors import DatabaseFault, InfoantError
from infoant.core.settings import Settings
from infoant.core.text import counted
from infoant.net.fetcher import OwnRequests
from infoant.torrents.trackers.scraper import ROUND, NoTrackerAnswers, Scraper
from infoant.watches.logs.sources import FetcherFor
from infoant.watches.scheduler import Run

FRESH_FOR = timedelta(days=1)


def scrape_due(
    settings: Settings,
    catalogues: Catalogues,
    targets: Collection[Target],
    fetcher_for: FetcherFor,
    run: Run,
) -> str:
    """Scrapes the torrents whose counts are stale, and returns the result in words.

    All catalogues are done in this one task, so that no tracker gets two requests at once.
    """
    total = 0
    problems = []
    with closing(Scraper(settings, fetcher_for, OwnRequests(run.stopped), run.state)) as scraper:
        for target in targets:
            try:
                catalogue = catalogues.check(target, reading=True)
                total += sum(map(len, scraper.scrape(catalogue, utc_now() - FRESH_FOR, ROUND)))
            except (NoCatalogue, NotShared):
                continue
            except DatabaseFault as error:
                problems.append(f"{target}: {error}")
            except NoTrackerAnswers as error:
                problems.append(str(error))
                break
    if scraper.rests != run.state:
        run.save(state=scraper.rests)
    if problems:
        raise InfoantError("; ".join(problems))
    return f"{counted(total, 'torrent')} counted" if total else ""

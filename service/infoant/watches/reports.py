"""Reports each watch's state, for the command, the console and the metrics."""

import time
from typing import NamedTuple

from infoant.api.pruning import PruneRequest
from infoant.catalogue.target import Target
from infoant.core.addresses import http_parts
from infoant.core.errors import BadParameter, BadSetting
from infoant.core.masking.addresses import masked
from infoant.core.settings import Settings
from infoant.core.settings.watches import Watch
from infoant.jobs.work import Outcome
from infoant.sites.scope import CrawlRequest
from infoant.watches.logs.addresses import is_address
from infoant.watches.schedules import ScheduleReport, Schedules

SCRAPING = "(trackers)"  # It is scheduled like a watch, under a name that no watch can have.
SCRAPE_EVERY_SECONDS = 10
# A miss or a broken torrent is no fault of a watch, and nor is a job that an operator cancelled.
JOB_FAULTS = (Outcome.DATABASE_ERROR, Outcome.NETWORK_ERROR, Outcome.TIMEOUT, Outcome.CRASHED)


class WatchReport(NamedTuple):
    """A watch's settings and its last run, with any password masked."""

    last: ScheduleReport
    every: float
    kind: str
    source: str
    database: str | None = None

    @classmethod
    def of(cls, watch: Watch, last: ScheduleReport) -> "WatchReport":
        given = [watch.hashes] if watch.hashes else watch.site or ["the DHT"]
        if watch.prune:
            given = [f"{key}={value}" for key, value in watch.prune.items()]
        source = " ".join(masked(each) if is_address(each) else each for each in given)
        return cls(last, watch.seconds, watch.kind, source, str(target_of(watch)))

    @property
    def name(self) -> str:
        return self.last.name

    @property
    def error(self) -> str:
        """The error of its last run or of its jobs, or "" if it is not failing."""
        return self.last.error or self.last.jobs_error

    @property
    def state(self) -> str:
        if self.error:
            return "failing"
        return "running" if self.last.is_running else "waiting"

    @property
    def result(self) -> str:
        if self.last.result:
            return self.last.result
        return "nothing new" if self.last.ended_at and not self.last.error else ""

    @property
    def next_at(self) -> float:
        """The Unix time of its next run, provided that the current one has ended by then."""
        if self.last.is_running:
            due_at = min(self.last.started_at or 0, time.time()) + self.every
        else:
            due_at = self.last.due_at(self.every)
        return max(due_at, time.time())


def watch_reports(settings: Settings, schedules: Schedules) -> list[WatchReport]:
    """Returns a report for each watch, and one for scraping while that is failing."""
    last = schedules.reports([SCRAPING, *(each.name for each in settings.watch)])
    reports = [WatchReport.of(each, last[each.name]) for each in settings.watch]
    if settings.trackers and last[SCRAPING].error:
        reports.append(
            WatchReport(last[SCRAPING], SCRAPE_EVERY_SECONDS, "trackers", "INFOANT_TRACKERS")
        )
    return reports


def master_of(watch: Watch) -> str:
    """Returns the master that owns a watch's jobs.

    No real master has this name, since a token's name cannot hold a colon.
    """
    return f"watch:{watch.name}"


def target_of(watch: Watch) -> Target:
    return Target.from_option(watch.db.get_secret_value())


def check_watch(watch: Watch) -> None:
    """Raises BadSetting if the watch's database, site or source could never work."""
    try:
        target_of(watch)
        if watch.site:
            CrawlRequest.of_watch(watch)
        elif watch.prune is not None:
            PruneRequest.of_watch(watch.prune)
        elif "://" in watch.hashes and not (is_address(watch.hashes) and http_parts(watch.hashes)):
            raise BadParameter("hashes", "is neither a path nor an http(s) address")
    except BadParameter as error:
        key = error.name.removeprefix("--")  # the database is read as the option --db is
        raise BadSetting(f"the watch {watch.name}", f"{key}: {error.problem}") from None

"""The watches and how they stand, for the command, the console and the metrics."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from infoant.catalogue.target import Target
from infoant.errors import BadParameter, BadSetting
from infoant.hashlogs.addresses import is_address
from infoant.ledger.schedules import ScheduleReport, Schedules
from infoant.pages.scope import scope_options, start_links
from infoant.settings.watches import Watch
from infoant.util.addresses import http_parts
from infoant.util.text import without_credentials

_KEYS = {"startUrls": "site", "--db": "db"}


class WatchReport(NamedTuple):
    watch: Watch
    last: ScheduleReport

    @property
    def source(self) -> str:
        given = [self.watch.hashes] if self.watch.hashes else self.watch.site or ["the DHT"]
        return " ".join(without_credentials(each) if is_address(each) else each for each in given)

    @property
    def state(self) -> str:
        if self.last.error:
            return "failing"
        return "running" if self.last.is_running else "waiting"

    @property
    def result(self) -> str:
        return self.last.result or (
            "nothing new" if self.last.ended_at and not self.last.error else ""
        )

    @property
    def next_at(self) -> float:
        """Not before the run under way has ended."""
        last, every = self.last, self.watch.seconds
        due_at = (last.started_at or 0) + every if last.is_running else last.due_at(every)
        return max(due_at, time.time())


def watch_reports(watches: Sequence[Watch], schedules: Schedules) -> list[WatchReport]:
    reports = schedules.reports([each.name for each in watches])
    return [WatchReport(each, reports[each.name]) for each in watches]


def master_of(watch: Watch) -> str:
    """Under which its jobs are listed. A token's name cannot hold a colon."""
    return f"watch:{watch.name}"


def target_of(watch: Watch) -> Target:
    return Target.from_option(watch.db.get_secret_value())


def check_watch(watch: Watch) -> None:
    """Raises BadSetting for what could never work."""
    try:
        target_of(watch)
        if watch.site:
            starts = start_links(watch.site)
            scope_options(starts, watch.max_depth, watch.max_pages, watch.allow, watch.deny)
        elif "://" in watch.hashes and not (is_address(watch.hashes) and http_parts(watch.hashes)):
            raise BadParameter("hashes", "is neither a path nor an http(s) address")
    except BadParameter as error:
        key = _KEYS.get(error.name, error.name)
        raise BadSetting(f"the watch {watch.name}", f"{key}: {error.problem}") from None

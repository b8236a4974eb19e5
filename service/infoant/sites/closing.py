"""The work of the closing lane: the two steps that end a crawl which keeps records.

The first asks for each live record that the crawl has not reached. The second judges the changes
that were held back, and counts the records.
"""

from collections.abc import Sequence

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import utc_at
from infoant.core import events
from infoant.jobs.work import Count, Found, Item, Job, NewItem, Outcome, Result, Standing
from infoant.profiles.loading import Profiles
from infoant.sites import items
from infoant.sites.items import PagePayload, Role, page_item
from infoant.sites.links import read_link
from infoant.sites.records.batch import Crawl
from infoant.sites.records.judging import Judge
from infoant.sites.records.keys import is_masked, without_tracking
from infoant.sites.records.starts import is_unknown, unknown_start
from infoant.sites.records.survey import Survey
from infoant.sites.scope import CrawlOptions, Scope

LANE = "closing"

_STEPS = ("(asking for the records that the crawl did not reach)", "(judging the crawl's changes)")

StepItem = Item[Standing, None]


def next_step(standing: Standing) -> NewItem | None:
    """Returns the item for a crawl's next closing step, if it keeps records and has one left."""
    if Count.RECORDS not in standing.counts or standing.step >= len(_STEPS):
        return None
    return NewItem(LANE, _STEPS[standing.step], standing, page=True)


def crawl_of(job: Job[CrawlOptions]) -> Crawl:
    return Crawl(job.uuid, utc_at(job.accepted_at), job.options.get("full", False))


class Closing:
    """The `Work` for one job's closing steps. They fetch nothing, so `screen` runs them."""

    def __init__(self, job: Job[CrawlOptions], catalogue: Catalogue, profiles: Profiles) -> None:
        self._job = job
        self._catalogue = catalogue
        self._profiles = profiles

    def screen(self, steps: Sequence[StepItem]) -> list[Result]:
        return [self._judge(each) if each.payload.step else self._recheck(each) for each in steps]

    def attempt(self, item: StepItem) -> Result:
        raise NotImplementedError

    def store(self, found: Sequence[Found[None]]) -> list[Result]:
        raise NotImplementedError

    def waiting_for(self, item: StepItem) -> str:
        return f"the database {self._catalogue.target}"

    def _survey(self) -> Survey:
        options = self._job.options
        starts = [*options.get("starts", ()), *map(unknown_start, options["hosts"])]
        return Survey(self._catalogue, crawl_of(self._job), starts, self._job.stopped)

    def _recheck(self, item: StepItem) -> Result:
        """Adds an item for each page with a live record. The job drops those that it has had."""
        standing = item.payload
        if standing.is_site_away or self._job.options.get("is_partial"):
            return Result(item, None)
        # A record from before starts were stored is asked for by any crawl that takes its whole
        # site. That crawl must know its own starts, since the record then gets one of them.
        left_out = (standing.counts.get(each) for each in (Count.BEYOND_DEPTH, Count.BEYOND_CAP))
        asks_for_older = "starts" in self._job.options and not any(left_out)
        scope = Scope(self._job.options, has_profile=lambda _: True)
        survey = self._survey()
        survey.forget_empty_pages()
        rechecks = []
        not_asked = 0
        for page_hash, url in survey.unconfirmed_pages():
            start = survey.start_of_page[page_hash]
            link = read_link(without_tracking(url))
            if not link or (is_unknown(start) and not asks_for_older):
                continue
            if not self._profiles.for_url(link.url, record=True):
                continue  # No profile reads it any longer.
            if is_masked(link.url) or scope.denies(link) or not scope.allows(link):
                not_asked += not is_unknown(start)
                continue
            payload = PagePayload(1, role=Role.RECHECK, start=start, records_hash=page_hash)
            rechecks.append(page_item(link, payload))
        return Result(item, None, follow=rechecks, counts={Count.NOT_ASKED: not_asked})

    def _judge(self, item: StepItem) -> Result:
        """Decides on the held changes. The pages whose records fail are added, to be listed."""
        standing = item.payload
        is_whole = standing.is_whole and not self._job.options.get("is_partial")
        survey = self._survey()
        judge = Judge(
            self._catalogue, crawl_of(self._job), survey, self._job.stopped, is_whole=is_whole
        )
        judge.run()
        # The pages have counted their records as they went. These differences make that exact.
        exact = survey.counts()
        counts = {name: exact[name] - standing.counts.get(name, 0) for name in exact}
        result = Result(item, None, counts=counts)
        if judge.failed:
            counts[Count.FAILED] = judge.failed
            result.reason = next(iter(judge.reasons.values()))
            events.match_failed(records=judge.failed, cause=result.reason)
            result.follow = [
                NewItem(
                    items.LANE, url, PagePayload(1, role=Role.REFUSED, refusal=reason), page=True
                )
                for url, reason in judge.reasons.items()
            ]
        elif standing.counts.get(Count.EMPTY_LISTS) and not exact.total():
            counts[Count.FAILED] = standing.counts[Count.EMPTY_LISTS]
            result.outcome = Outcome.PARSE_ERROR
            result.reason = "each: no match on any page"
            events.match_failed(field="each", cause="no match on any page")
        return result

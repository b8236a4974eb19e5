"""The work of the pages lane: fetches a page, follows its links, and stores its records."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import utc_at
from infoant.core import events
from infoant.core.masking.records import RecordMask
from infoant.core.steps import Later, Steps
from infoant.jobs.work import Count, Found, Item, Job, Outcome, Result, resume
from infoant.net.fetcher import Document
from infoant.profiles.extraction import Mismatch, mismatched
from infoant.profiles.loading import Profiles
from infoant.profiles.page import MAX_PAGE_BYTES, Page, media_type
from infoant.profiles.profile import Profile
from infoant.sites import downloads
from infoant.sites.anchors import Anchors
from infoant.sites.fetcher import Gone, PageFetcher, Unchanged
from infoant.sites.items import PagePayload, Role, page_item
from infoant.sites.links import Link, read_link
from infoant.sites.memory import Memory, PageState, Remembered
from infoant.sites.page_links import PageLinks
from infoant.sites.records.extracting import read_records
from infoant.sites.records.keys import hash_of, is_masked
from infoant.sites.records.merging import PageRecords
from infoant.sites.redirects import fetch_or_redirect
from infoant.sites.results import PageResults, refresh_target
from infoant.sites.scope import CrawlOptions, Scope
from infoant.sites.sitemaps import read_address_list, read_sitemap
from infoant.sites.sniffing import Content, content_of, limit_for
from infoant.sites.visits import Visit, count_records, write_visits

PageItem = Item[PagePayload, Steps[Result | Found[Visit]]]


class SiteCrawl:
    """The `Work` for one job's pages in one process."""

    def __init__(
        self,
        job: Job[CrawlOptions],
        catalogue: Catalogue,
        memory: Memory,
        pages: PageFetcher,
        profiles: Profiles,
    ) -> None:
        self._job = job
        self._catalogue = catalogue
        self._memory = memory
        self._pages = pages
        self._profiles = profiles
        self._results = PageResults(Scope(job.options), pages.may_be_allowed, job.has_taken)
        self._is_strict = job.options.get("strict", False)
        self._began = utc_at(job.accepted_at)
        self._profile_secrets: tuple[str, ...] = ()
        self._last_mask = RecordMask(job.options.get("secrets", ()))
        self._followed: dict[bytes, Future[bool]] = {}
        self._remembered: dict[PageItem, Remembered] = {}

    @property
    def _mask(self) -> RecordMask:
        """The mask for the job's and the profiles' secrets, made anew when the latter change."""
        secrets = self._profiles.secrets
        if secrets != self._profile_secrets:
            self._last_mask = RecordMask([*self._job.options.get("secrets", ()), *secrets])
            self._profile_secrets = secrets
        return self._last_mask

    def screen(self, items: Sequence[PageItem]) -> list[Result]:
        """Loads what earlier crawls know of these pages. Every page still needs an attempt."""
        self._remembered |= self._memory.recall(items)
        return []

    def attempt(self, item: PageItem) -> Result | Found[Visit] | Later:
        """Takes a page's visit to its next wait, or to its end."""
        try:
            answer = resume(item, self._visit)
        except Mismatch as mismatch:
            answer = mismatched(item, mismatch)
        if not isinstance(answer, Later):
            # It is kept until now, since a visit starts again after a shortage of memory.
            self._remembered.pop(item, None)
        result = answer.value.result if isinstance(answer, Found) else answer
        if isinstance(result, Result) and item.payload.is_start and self._profiles.keep_records:
            # A count of 0 makes the job's message mention records even if none is found.
            result.counts = {Count.RECORDS: 0, **(result.counts or {})}
        return answer

    def store(self, found: Sequence[Found[Visit]]) -> list[Result]:
        """Writes the visits in one transaction, and adds their records to the results' counts."""
        visits = [each.value for each in found]
        events.store_started(pages=len(visits), database=self._catalogue.target)
        write = partial(write_visits, visits=visits, began=self._began, mask=self._mask)
        stored = self._catalogue.write(write, self._job.stopped)
        events.store_finished(pages=len(visits))
        for visit, page in zip([each for each in visits if each.records], stored, strict=True):
            count_records(visit.result, hash_of(page.url), page.records, self._began)
        return [each.result for each in visits]

    def waiting_for(self, item: PageItem) -> str:
        return self._pages.waiting_for(item.text)

    def _visit(self, item: PageItem) -> Steps[Result | Found[Visit]]:
        """Fetches and reads one page, unless what is remembered shows that it is unchanged."""
        here = read_link(item.text)
        payload = item.payload
        old = self._remembered.get(item)
        assert here
        if payload.role == Role.ROBOTS:
            return (yield from self._find_sitemaps(item, here))
        trusted = old if old and self._may_rely_on(old, item, here) else None
        if trusted and trusted.state.infohash:
            return Result(item, None, follow=[downloads.new_item(here)])
        if trusted and payload.lastmod and payload.lastmod == trusted.state.lastmod:
            return self._unchanged(item, here, trusted)
        try:
            document = yield from fetch_or_redirect(
                item,
                here,
                payload.redirected_from,
                partial(self._pages.get, limit_for=limit_for),
                partial(self._results.redirect_item, here, payload),
                self._followed,
                trusted.state.conditions if trusted else (),
            )
        except Unchanged:
            assert trusted
            return self._unchanged(item, here, trusted)
        if isinstance(document, Document):
            return self._read(item, here, document, old)
        if payload.role == Role.SITEMAP:
            document.decisive = self._is_strict
        if isinstance(document, Gone):
            return self._gone(document, here, old)
        return self._moved(document, here)

    def _find_sitemaps(self, item: PageItem, here: Link) -> Steps[Result]:
        """Follows the sitemaps that a site's robots.txt names.

        If robots.txt cannot be read, this reports no error: the start page fails too, and says why.
        """
        robots = yield from self._pages.robots_at(here.url)
        following = self._results.following(
            item, here, PageLinks(sitemaps=robots.sitemaps if robots else ())
        )
        counts = {Count.NO_SITEMAP: int(bool(robots and not robots.sitemaps))}
        return Result(item, None, follow=following.items, counts=counts)

    def _may_rely_on(self, old: Remembered, item: PageItem, here: Link) -> bool:
        """Returns whether the remembered state may stand in for the page, if that is unchanged.

        It may not in a full crawl, after a change to the profile, or if a link that must be
        followed was stored with its secret masked.
        """
        state = old.state
        if self._job.options.get("full"):
            return False
        if state.infohash:
            return True
        if state.profile != _digest(self._profile_for(here)):
            return False
        # The page had records, but all are now marked gone or have been deleted.
        if state.records_hash and all(each.gone_at for each in old.records):
            return False
        return not state.has_masked_links or not any(
            is_masked(new.text) for new in self._results.from_state(item, here, state).follow
        )

    def _unchanged(self, item: PageItem, here: Link, old: Remembered) -> Result | Found[Visit]:
        """Returns the result for an unchanged page, from its remembered links and records."""
        state = old.state._replace(lastmod=item.payload.lastmod or old.state.lastmod)
        result = self._results.from_state(item, here, state)
        is_state_new = state.lastmod != old.state.lastmod
        if not (state.records_hash or is_state_new):
            return result
        count_records(result, state.records_hash, old.records, self._began)
        return Found(item, Visit(result, here.canonical, state, is_state_new))

    def _gone(self, result: Result, here: Link, old: Remembered | None) -> Found[Visit]:
        """Marks the records of a page that no longer exists as gone.

        The pages that it linked to, and its canonical URL, are checked once more, since their
        records may be gone too.
        """
        if old and self._profiles.keep_records:
            following = self._results.following(result.item, here, PageLinks())
            following.add_dropped(old.state.page_links, PageLinks())
            result.follow = following.items
            canonical = read_link(old.state.records_url)
            if canonical and not is_masked(canonical.url):
                payload = PagePayload(result.item.payload.depth, role=Role.LISTED)
                result.follow = [*result.follow, page_item(canonical, payload)]
        return Found(
            result.item, Visit(result, here.canonical, None, records=PageRecords(here.canonical))
        )

    def _moved(self, result: Result, here: Link) -> Result | Found[Visit]:
        """Handles a result without a page. After a redirect, the record may move to the target."""
        target = read_link(result.follow[0].text) if result.follow else None
        if not (target and self._profile_for(here)):
            return result
        records = PageRecords(here.canonical, redirects_to=target.canonical)
        return Found(result.item, Visit(result, here.canonical, None, records=records))

    def _read(
        self, item: PageItem, here: Link, document: Document, old: Remembered | None
    ) -> Result | Found[Visit]:
        """Reads a fetched document: its links, its records, and the state for the next crawl."""
        # `there` is where the document came from. It differs from `here` after a redirect that set
        # a cookie.
        there = read_link(document.url) or here
        content = content_of(document.headers, document.body)
        payload = item.payload
        # A link such as get.php?id=7 shows only now that it is a torrent.
        if there.is_torrent or content is Content.TORRENT:
            return Result(item, None, follow=[downloads.new_item(here)])
        may_be_list = payload.is_start or payload.role == Role.SITEMAP
        if content is Content.OTHER or (content is Content.ADDRESSES and not may_be_list):
            return Result(item, Outcome.SKIPPED, f"{media_type(document.content_type)} is not read")
        if content is Content.PAGE and len(document.body) > MAX_PAGE_BYTES:
            return Result(
                item, Outcome.NOT_FOUND, f"the answer is larger than {MAX_PAGE_BYTES // 2**20} MiB"
            )

        events.match_started(url=there.url)
        profile = self._profile_for(there)
        records = None
        mismatches: list[Mismatch] = []
        if content is Content.PAGE:
            page = Page(there.url, document.content_type, document.body)
            anchors = Anchors(page)
            page_links = anchors.page_links()
            try:
                if profile:
                    records, mismatches = read_records(
                        profile, page, there, anchors, page_links, self._mask
                    )
                    records = records._replace(redirected_from=payload.redirected_from)
                    events.match_succeeded(url=here.url, profile=records.profile)
            except Mismatch as mismatch:
                mismatches = [] if refresh_target(page_links, there) else [mismatch]
        else:
            read = read_sitemap if content is Content.SITEMAP else read_address_list
            page_links = read(document.body)

        following = self._results.following(item, there, page_links)
        if old and self._profiles.keep_records:
            following.add_dropped(old.state.page_links, page_links)
        result = self._results.from_links(
            item, there, page_links, following, has_records=bool(records)
        )
        result.covers = there.key if there.key != here.key else None
        if mismatches:
            self._note_mismatches(result, mismatches, has_records=bool(records))
        state = PageState.of(page_links.with_keys(following.keys), _digest(profile), self._mask)
        # Only a page that was read whole, at its own address, may be skipped by the next crawl.
        if not mismatches and there.key == here.key:
            state = state._replace(conditions=document.conditions, lastmod=payload.lastmod)
        return Found(item, Visit(result, here.canonical, state, records=records))

    def _note_mismatches(
        self, result: Result, mismatches: list[Mismatch], *, has_records: bool
    ) -> None:
        """Counts the rows that failed.

        A list with some good rows succeeds, unless the job is strict.
        """
        failed = mismatched(result.item, mismatches[0])
        result.counts = {**(result.counts or {}), Count.RECORDS: 0, Count.FAILED: len(mismatches)}
        result.reason = failed.reason
        result.decisive = self._is_strict
        if self._is_strict or not has_records:
            result.outcome = failed.outcome

    def _profile_for(self, link: Link) -> Profile | None:
        return self._profiles.for_url(link.url, record=True)


def _digest(profile: Profile | None) -> str:
    return profile.digest if profile else ""

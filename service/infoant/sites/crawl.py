"""The work of the pages lane: fetches a page, follows its links, and stores its records."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from infoant.catalogue.catalogue import Catalogue
from infoant.core import events
from infoant.core.addresses import is_redirect_home
from infoant.core.masking.records import RecordMask
from infoant.core.steps import Later, Steps
from infoant.jobs.work import Count, Found, Item, Job, Outcome, Result, resume
from infoant.net.fetcher import Document
from infoant.profiles.extraction import Mismatch, mismatched
from infoant.profiles.loading import Profiles
from infoant.profiles.profile import Profile
from infoant.sites import downloads
from infoant.sites.closing import crawl_of
from infoant.sites.fetcher import Gone, PageFetcher, Unchanged
from infoant.sites.items import PagePayload, Role, page_item
from infoant.sites.links import Link, read_link
from infoant.sites.memory import Memory, Remembered
from infoant.sites.page_links import PageLinks
from infoant.sites.reading import PageReader, ReadPage
from infoant.sites.records.keys import hash_of, is_masked
from infoant.sites.records.pages import PageAway
from infoant.sites.records.starts import unknown_start
from infoant.sites.redirects import Moved, fetch_or_redirect
from infoant.sites.results import PageResults, refresh_target
from infoant.sites.scope import CrawlOptions, Scope
from infoant.sites.sitemaps import has_ended
from infoant.sites.sniffing import Content, content_of, limit_for
from infoant.sites.states import PageKind, PageState
from infoant.sites.unread import as_failure_if_needed, is_unread_file, result_if_unread
from infoant.sites.visits import Stored, Visit, write_visits
from infoant.torrents.withholding import UNREAD_FILE_KEY


class Visited(NamedTuple):
    """A page's result, and what must be stored before it. A redirect may add a second address."""

    result: Result
    visits: Sequence[Visit]


Answer = Result | Found[Visited]
PageItem = Item[PagePayload, Steps[Answer]]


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
        self._crawl = crawl_of(job)
        self._catalogue = catalogue
        self._memory = memory
        self._pages = pages
        self._profiles = profiles
        scope = Scope(job.options, lambda link: bool(self._profile_for(link)))
        self._results = PageResults(scope, pages.may_be_allowed, job.has_taken)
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
        """Loads what earlier crawls know of these pages, and fails those that are refused."""
        self._remembered |= self._memory.recall(items, lambda payload: payload.records_hash)
        if self._job.options.get("is_partial"):
            return []  # An operator's retry reads the refused pages again.
        refused = [item for item in items if item.payload.role == Role.REFUSED]
        return [Result(item, Outcome.PARSE_ERROR, item.payload.refusal) for item in refused]

    def attempt(self, item: PageItem) -> Answer | Later:
        """Takes a page's visit to its next wait, or to its end."""
        try:
            answer = resume(item, self._visit)
        except Mismatch as mismatch:
            answer = mismatched(item, mismatch)
        if isinstance(answer, Later):
            return answer
        # The page's remembered state is kept until now, since a visit may have to start again.
        self._remembered.pop(item, None)
        result = answer.value.result if isinstance(answer, Found) else answer
        if is_unread_file(result):
            result.keys = [*result.keys, UNREAD_FILE_KEY]
        if item.payload.depth == 0 and self._profiles.keep_records:
            # Even a count of 0 makes the job mention its records, and gives it its closing steps.
            _count(result, {Count.RECORDS: 0})
        return answer

    def store(self, found: Sequence[Found[Visited]]) -> list[Result]:
        """Writes the visits in one transaction, and adds their records to the results."""
        visits = [visit for each in found for visit in each.value.visits]
        events.store_started(pages=len(found), database=self._catalogue.target)
        write = partial(write_visits, visits=visits, crawl=self._crawl, mask=self._mask)
        stored = self._catalogue.write(write, self._job.stopped)
        events.store_finished(pages=len(found))
        results = [each.value.result for each in found for _ in each.value.visits]
        for result, records in zip(results, stored, strict=True):
            if records:
                self._note_stored(result, records)
        return [each.value.result for each in found]

    def waiting_for(self, item: PageItem) -> str:
        return self._pages.waiting_for(item.text)

    def _visit(self, item: PageItem) -> Steps[Answer]:
        """Fetches and reads one page, unless what is remembered shows that it is unchanged."""
        here = read_link(item.text)
        assert here
        payload = item.payload
        if payload.role == Role.ROBOTS:
            return (yield from self._find_sitemaps(item, here))
        old = self._remembered[item]
        if old.state.infohash and not self._crawl.is_full:
            return Result(item, None, follow=[downloads.new_item(here)])
        is_trusted = self._may_rely_on(old, item, here)
        if is_trusted and payload.lastmod and payload.lastmod == old.state.lastmod:
            return self._unchanged(item, here, old)
        try:
            answer = yield from fetch_or_redirect(
                item,
                here,
                payload.redirected_from,
                partial(self._pages.get, limit_for=limit_for),
                partial(self._results.redirect_item, here, payload),
                self._followed,
                old.state.conditions if is_trusted else (),
            )
        except Unchanged:
            return self._unchanged(item, here, old)
        if isinstance(answer, Document):
            return self._read(item, here, answer, old)
        if isinstance(answer, Moved) and answer.target:
            return self._moved(answer, here, old, answer.target, is_permanent=answer.is_permanent)
        if isinstance(answer, Gone):
            return self._gone(answer, here, old)
        return as_failure_if_needed(answer, old)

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

        The profile must be the same, and the records must stand as the page left them. No link
        that must be followed may have been stored with its secret masked.
        """
        state = old.state
        if (
            self._crawl.is_full
            or not state.kind
            or state.profile != _digest(self._profile_for(here))
        ):
            return False
        is_variant = state.records_hash not in ("", hash_of(here.canonical))
        if old.held or old.live != state.records or bool(old.read_elsewhere) != is_variant:
            return False
        return not state.has_masked_links or not any(
            is_masked(new.text) for new in self._results.from_state(item, here, state).follow
        )

    def _unchanged(self, item: PageItem, here: Link, old: Remembered) -> Answer:
        """Returns the result for an unchanged page, from its remembered links and records."""
        result = self._results.from_state(item, here, old.state)
        lastmod = item.payload.lastmod
        is_newer = lastmod != old.state.lastmod and has_ended(lastmod)
        if not (old.live or is_newer):
            return result
        state = old.state._replace(lastmod=lastmod) if is_newer else None
        if old.live:
            _count(result, {Count.RECORDS: old.live})
        confirms = old.records_hash if old.live else ""
        visit = Visit(here.canonical, _start_of(item, here), state, confirms=confirms)
        return Found(item, Visited(result, [visit]), size=1 + old.live // 10)

    def _gone(self, result: Result, here: Link, old: Remembered) -> Answer:
        """Notes that a page no longer exists. The crawl's end decides on its records."""
        result.is_needed = result.item.payload.role == Role.SITEMAP
        is_linked = result.item.payload.role != Role.RECHECK
        away = PageAway(here.canonical, old.records_hash, is_linked=is_linked) if old.live else None
        visit = Visit(
            here.canonical, _start_of(result.item, here), PageState(kind=PageKind.GONE), away
        )
        return Found(result.item, Visited(result, [visit]), size=1 + old.live)

    def _moved(
        self,
        result: Result,
        here: Link,
        old: Remembered,
        target: Link,
        *,
        is_permanent: bool = False,
    ) -> Answer:
        """Handles a redirect. One to the home page means that the page's records are gone."""
        item = result.item
        if old.live and is_redirect_home(here.url, target.url):
            return self._gone(
                Result(item, Outcome.NOT_FOUND, "it redirects to the home page"), here, old
            )
        if target.key == here.key or not self._profiles.keep_records:
            return result
        visit = _redirect_visit(item, here, old, target, is_permanent=is_permanent)
        return Found(item, Visited(result, [visit]), size=1 + old.live)

    def _read(self, item: PageItem, here: Link, document: Document, old: Remembered) -> Answer:
        """Reads a fetched document, and decides what is stored of it."""
        # `there` is where the document came from. It differs from `here` after a redirect that set
        # a cookie.
        there = read_link(document.url) or here
        visits = []
        if there.key != here.key:
            if old.live and is_redirect_home(here.url, there.url):
                return self._moved(Result(item, None), here, old, there)
            visits.append(_redirect_visit(item, here, old, there, is_permanent=False))
            old = Remembered()
        content = content_of(document.headers, document.body)
        # A link such as get.php?id=7 shows only now that it is a torrent.
        if there.is_torrent or content is Content.TORRENT:
            return Result(item, None, follow=[downloads.new_item(here)])
        unread = result_if_unread(item, document, content, old)
        if unread:
            return unread

        profile = self._profile_for(there)
        earlier = None if self._crawl.is_full else old.state
        reader = PageReader(
            there, item.payload, earlier, bool(old.live), profile, self._profiles, self._mask
        )
        page = reader.read(document, content)
        if page.removal:
            return self._gone(Result(item, Outcome.NOT_FOUND, page.removal), there, old)
        following = self._results.following(
            item, there, page.links, is_feed=page.kind == PageKind.FEED
        )
        result = self._results.from_links(
            item, there, page.links, following, has_records=bool(page.records)
        )
        if there.key != here.key:
            result.keys = [*result.keys, there.key]
        target = refresh_target(page.links, there)
        if target and profile and not page.records:
            return self._moved(result, there, old, target)
        self._note_problems(result, page, has_records=bool(profile and old.live))
        if page.records or not (page.fault or page.mismatches):
            page.links = page.links.with_keys(following.keys)
            state = self._state_of(page, document, item.payload.lastmod, profile)
            visits.append(Visit(there.canonical, _start_of(item, there), state, page.records))
        size = 1 + max(len(page.records.fields), old.live) if page.records else 1
        return Found(item, Visited(result, visits), size) if visits else result

    def _state_of(
        self, page: ReadPage, document: Document, lastmod: str, profile: Profile | None
    ) -> PageState:
        """Returns what to remember of a page. Only one that was read whole may be skipped later."""
        masked = page.links.masked(self._mask)
        return PageState(
            conditions=() if page.mismatches else document.conditions,
            lastmod=lastmod if has_ended(lastmod) and not page.mismatches else "",
            profile=_digest(profile),
            has_masked_links=masked is not page.links,
            page_links=masked,
            kind=page.kind,
            records=len(page.records.fields) if page.records else 0,
            heading=page.heading,
            error_words=page.error_words,
        )

    def _note_problems(self, result: Result, page: ReadPage, *, has_records: bool) -> None:
        """Puts a page's fault, its failed records and its unreadable fields into its result."""
        item = result.item
        for each in page.unreadable[:1]:
            events.match_incomplete(url=item.text, field=each.field, cause=each.cause)
            result.reason = str(each)
            _count(result, {Count.WITH_UNREAD: 1, Count.FIELDS_UNREAD: len(page.unreadable)})
        if page.fault:
            events.match_failed(item=item.text, cause=page.fault)
            result.outcome = Outcome.PARSE_ERROR
            result.reason = page.fault
            _count(result, {Count.FAILED: 1} if has_records else {})
        elif page.mismatches:
            self._fail_records(
                result, list(map(str, page.mismatches)), has_others=bool(page.records)
            )

    def _note_stored(self, result: Result, stored: Stored) -> None:
        """Puts what has become of a page's records into its result."""
        counts = {Count.RECORDS: stored.seen, Count.NEW: stored.new, Count.CHANGED: stored.changed}
        _count(result, counts | {Count.EMPTY_LISTS: stored.is_blank_list})
        if stored.page.refusals:
            self._fail_records(result, stored.page.refusals, has_others=bool(stored.seen))
        link = read_link(stored.page.ask_next) if stored.page.ask_next else None
        if link:
            # Without a key, the item is no duplicate even if the crawl has read that page already.
            recheck = page_item(link, result.item.payload.below(Role.RECHECK))._replace(key=None)
            result.follow = [*result.follow, recheck]

    def _fail_records(self, result: Result, causes: Sequence[str], *, has_others: bool) -> None:
        """Counts the records that failed. A list with good rows fails only in a strict crawl."""
        field, _, cause = causes[0].partition(": ")
        events.match_failed(item=result.item.text, field=field, cause=cause)
        _count(result, {Count.RECORDS: 0, Count.FAILED: len(causes)})
        result.reason = causes[0]
        if self._job.options.get("strict") or not has_others:
            result.outcome = Outcome.PARSE_ERROR

    def _profile_for(self, link: Link) -> Profile | None:
        return self._profiles.for_url(link.url, record=True)


def _redirect_visit(
    item: PageItem, here: Link, old: Remembered, target: Link, *, is_permanent: bool
) -> Visit:
    """Returns the visit that remembers a redirect. The crawl's end decides on its records."""
    state = PageState(kind=PageKind.REDIRECT, moved_to=hash_of(target.canonical))
    away = PageAway(here.canonical, old.records_hash, target.canonical, is_permanent)
    return Visit(here.canonical, _start_of(item, here), state, away if old.live else None)


def _start_of(item: PageItem, here: Link) -> str:
    return item.payload.start or unknown_start(here.host)


def _count(result: Result, more: dict[Count, int]) -> None:
    counts = Counter(result.counts)
    counts.update(more)
    result.counts = counts


def _digest(profile: Profile | None) -> str:
    return profile.digest if profile else ""

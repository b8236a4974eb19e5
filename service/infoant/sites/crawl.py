"""The work of the pages lane: a page in; its links, its torrents and its records out."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import utc_at
from infoant.core import events
from infoant.core.masking.records import RecordMask
from infoant.core.steps import Later, Steps
from infoant.jobs.work import Count, Found, Item, Job, NewItem, Outcome, Result, resume
from infoant.net.fetcher import Document
from infoant.profiles.extraction import Mismatch, mismatched
from infoant.profiles.loading import Profiles
from infoant.profiles.page import MAX_PAGE_BYTES, Page, media_type
from infoant.profiles.profile import Profile
from infoant.sites import downloads
from infoant.sites.anchors import Anchors
from infoant.sites.fetcher import Gone, PageFetcher, Unchanged
from infoant.sites.following import Following
from infoant.sites.items import PagePayload, Role, page_item
from infoant.sites.links import Link, read_link
from infoant.sites.memory import Memory, PageState, Remembered
from infoant.sites.page_links import PageLinks
from infoant.sites.records.extracting import read_records
from infoant.sites.records.keys import hash_of, is_masked
from infoant.sites.records.merging import PageRecords
from infoant.sites.redirects import fetch_or_redirect, redirected
from infoant.sites.scope import CrawlOptions, Scope
from infoant.sites.sitemaps import read_address_list, read_sitemap
from infoant.sites.sniffing import Content, content_of, limit_for
from infoant.sites.visits import Visit, count_records, write_visits

PageItem = Item[PagePayload, Steps[Result | Found[Visit]]]


class SiteCrawl:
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
        self._scope = Scope(job.options)
        self._is_strict = job.options.get("strict", False)
        self._began = utc_at(job.accepted_at)
        self._profile_secrets: tuple[str, ...] = ()
        self._last_mask = RecordMask(job.options.get("secrets", ()))
        self._followed: dict[bytes, Future[bool]] = {}
        self._remembered: dict[PageItem, Remembered] = {}

    @property
    def _mask(self) -> RecordMask:
        """Made anew when an edit to the profiles changes their secrets."""
        secrets = self._profiles.secrets
        if secrets != self._profile_secrets:
            self._last_mask = RecordMask([*self._job.options.get("secrets", ()), *secrets])
            self._profile_secrets = secrets
        return self._last_mask

    def screen(self, items: Sequence[PageItem]) -> list[Result]:
        self._remembered |= self._memory.recall(items)
        return []

    def attempt(self, item: PageItem) -> Result | Found[Visit] | Later:
        try:
            answer = resume(item, self._visit)
        except Mismatch as mismatch:
            answer = mismatched(item, mismatch)
        if not isinstance(answer, Later):
            # It is kept until now, since a visit starts again after a shortage of memory.
            self._remembered.pop(item, None)
        result = answer.value.result if isinstance(answer, Found) else answer
        if isinstance(result, Result) and item.payload.is_start and self._profiles.keep_records:
            # So that the message gives the records even if there are none.
            result.counts = {Count.RECORDS: 0, **(result.counts or {})}
        return answer

    def store(self, found: Sequence[Found[Visit]]) -> list[Result]:
        visits = [each.value for each in found]
        events.store_started(pages=len(visits), database=self._catalogue.target)
        write = partial(write_visits, visits=visits, began=self._began, mask=self._mask)
        stored = self._catalogue.write(write, self._job.stopped)
        events.store_finished(pages=len(visits))
        for visit, page in zip([each for each in visits if each.records], stored, strict=True):
            count_records(visit.result, hash_of(page.url), page.records, self._began)
        return [each.result for each in visits]

    def _visit(self, item: PageItem) -> Steps[Result | Found[Visit]]:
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
                partial(self._target, here, payload),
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
        """If the robots.txt fails, so does the start page, which says why."""
        robots = yield from self._pages.robots_at(here.url)
        following = self._following(
            item, here, PageLinks(sitemaps=robots.sitemaps if robots else ())
        )
        counts = {Count.NO_SITEMAP: int(bool(robots and not robots.sitemaps))}
        return Result(item, None, follow=following.items, counts=counts)

    def _may_rely_on(self, old: Remembered, item: PageItem, here: Link) -> bool:
        state = old.state
        if self._job.options.get("full"):
            return False
        if state.infohash:
            return True
        if state.profile != _digest(self._profile_for(here)):
            return False
        if state.records_hash and all(each.gone_at for each in old.records):  # or deleted
            return False
        return not state.has_keys or not any(
            is_masked(new.text) for new in self._result_again(item, here, state).follow
        )

    def _unchanged(self, item: PageItem, here: Link, old: Remembered) -> Result | Found[Visit]:
        state = old.state._replace(lastmod=item.payload.lastmod or old.state.lastmod)
        result = self._result_again(item, here, state)
        is_state_new = state.lastmod != old.state.lastmod
        if not (state.records_hash or is_state_new):
            return result
        count_records(result, state.records_hash, old.records, self._began)
        return Found(item, Visit(result, here.canonical, state, is_state_new))

    def _gone(self, result: Result, here: Link, old: Remembered | None) -> Found[Visit]:
        """What it led to may be gone too, and so may a record that it put at another address."""
        if old and self._profiles.keep_records:
            following = self._following(result.item, here, PageLinks())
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
        """If the page redirects, its record may now be at the target."""
        target = read_link(result.follow[0].text) if result.follow else None
        if not (target and self._profile_for(here)):
            return result
        records = PageRecords(here.canonical, redirects_to=target.canonical)
        return Found(result.item, Visit(result, here.canonical, None, records=records))

    def _read(
        self, item: PageItem, here: Link, document: Document, old: Remembered | None
    ) -> Result | Found[Visit]:
        there = read_link(document.url) or here  # they differ after a redirect with a cookie
        content, payload = content_of(document.headers, document.body), item.payload
        if there.is_torrent or content is Content.TORRENT:  # as from get.php?id=7
            return Result(item, None, follow=[downloads.new_item(here)])
        may_be_list = payload.is_start or payload.role == Role.SITEMAP
        if content is Content.OTHER or (content is Content.ADDRESSES and not may_be_list):
            return Result(item, Outcome.SKIPPED, f"{media_type(document.content_type)} is not read")
        if content is Content.PAGE and len(document.body) > MAX_PAGE_BYTES:
            return Result(
                item, Outcome.NOT_FOUND, f"the answer is larger than {MAX_PAGE_BYTES // 2**20} MiB"
            )

        events.match_started(url=there.url)
        profile, records = self._profile_for(there), None
        mismatches: list[Mismatch] = []
        if content is Content.PAGE:
            anchors = Anchors(page := Page(there.url, document.content_type, document.body))
            page_links = anchors.page_links()
            try:
                if profile:
                    records, mismatches = read_records(
                        profile, page, there, anchors, page_links, self._mask
                    )
                    records = records._replace(redirected_from=payload.redirected_from)
                    events.match_succeeded(url=here.url, profile=records.profile)
            except Mismatch as mismatch:
                mismatches = [] if _moves(page_links, there) else [mismatch]
        else:
            read = read_sitemap if content is Content.SITEMAP else read_address_list
            page_links = read(document.body)

        following = self._following(item, there, page_links)
        if old and self._profiles.keep_records:
            following.add_dropped(old.state.page_links, page_links)
        result = self._result(item, there, page_links, following, stays=bool(records))
        result.covers = there.key if there.key != here.key else None
        if mismatches:
            self._note_mismatches(result, mismatches, has_records=bool(records))
        state = PageState.of(page_links.with_keys(following.keys), _digest(profile), self._mask)
        if not mismatches and there.key == here.key:  # or the next crawl must read it again
            state = state._replace(conditions=document.conditions, lastmod=payload.lastmod)
        return Found(item, Visit(result, here.canonical, state, records=records))

    def _note_mismatches(
        self, result: Result, mismatches: list[Mismatch], *, has_records: bool
    ) -> None:
        """A list with some good rows counts as read, unless the job is strict."""
        failed = mismatched(result.item, mismatches[0])
        result.counts = {**(result.counts or {}), Count.RECORDS: 0, Count.FAILED: len(mismatches)}
        result.reason, result.decisive = failed.reason, self._is_strict
        if self._is_strict or not has_records:
            result.outcome = failed.outcome

    def _result_again(self, item: PageItem, here: Link, state: PageState) -> Result:
        following = self._following(item, here, state.page_links)
        return self._result(item, here, state.page_links, following, stays=bool(state.records_hash))

    def _result(
        self,
        item: PageItem,
        here: Link,
        page_links: PageLinks,
        following: Following,
        *,
        stays: bool,
    ) -> Result:
        """A page that moves is replaced by its target, as after a redirect, unless it `stays`."""
        payload = item.payload
        result = Result(item, Outcome.STORED, follow=following.items, counts=following.counts)
        if target := _moves(page_links, here):
            chain = [*payload.redirected_from, here.canonical]
            moved = redirected(item, target, chain, partial(self._target, here, payload))
            result.follow = [*moved.follow, *result.follow]
            if not stays:
                result.outcome, result.reason = moved.outcome, moved.reason
        return result

    def _following(self, item: PageItem, here: Link, page_links: PageLinks) -> Following:
        following = Following(
            self._scope, self._pages.may_be_allowed, self._job.has_taken, here, item.payload
        )
        following.add(page_links)
        return following

    def _target(
        self, here: Link, payload: PagePayload, link: Link, chain: list[str]
    ) -> NewItem | None:
        """The item for a redirect's target. A start page or a sitemap may redirect to any site."""
        if link.is_torrent and not self._scope.denies(link):
            return downloads.new_item(link)
        if (
            payload.is_start
            or payload.role == Role.SITEMAP
            or self._scope.takes_page(link, here.host)
        ):
            return page_item(link, payload._replace(redirected_from=chain))
        return None

    def _profile_for(self, link: Link) -> Profile | None:
        return self._profiles.for_url(link.url, record=True)


def _digest(profile: Profile | None) -> str:
    return profile.digest if profile else ""


def _moves(page_links: PageLinks, here: Link) -> Link | None:
    target = page_links.reader(here.url)(page_links.moves_to) if page_links.moves_to else None
    return target if target and target.key != here.key else None

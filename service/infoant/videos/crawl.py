"""The work of the video lane: reads a row's URL, fetches that page, and fills in the row."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from sqlalchemy import Connection

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.errors import VideosUnusable, WriteRefused
from infoant.core import events
from infoant.core.addresses import is_detour, is_redirect_home
from infoant.core.steps import Later, Steps
from infoant.jobs.work import Count, Found, Item, Job, NewItem, Outcome, Result, resume
from infoant.net.fetcher import Document, host_of
from infoant.profiles.extraction import Extraction, Mismatch, mismatched
from infoant.profiles.loading import Profiles
from infoant.profiles.page import MAX_PAGE_BYTES, Page, absolute, is_html, media_type
from infoant.sites.fetcher import Gone, HeadersFor, PageFetcher
from infoant.sites.links import fetchable
from infoant.videos.finder import Videos
from infoant.videos.markup import read_markup
from infoant.videos.rows import NoRow, UrlChanged, VideoRow, VideoRows, Written

LANE = "video"

_OWN_ADDRESS = '//link[@rel="canonical"]/@href | //meta[@property="og:url"]/@content'


class Visit(NamedTuple):
    """What the page at a row's URL has shown: the video's details, or that it has been removed."""

    url: str  # as the row had it
    details: Extraction | None = None
    removal: str = ""  # how the site showed that the video is gone


VideoItem = Item[None, Steps[Result | Found[Visit]]]


class VideoCrawl:
    """The `Work` for one job's videos.

    It needs no receipts, since writing a row twice is harmless.
    """

    def __init__(
        self, job: Job, catalogue: Catalogue, videos: Videos, pages: PageFetcher, profiles: Profiles
    ) -> None:
        self._job = job
        self._catalogue = catalogue
        self._videos = videos
        self._pages = pages
        self._profiles = profiles
        # A job on the master's own table needs no catalogue, and must make none.
        self._gated = not videos.mapping
        self._table: VideoRows | None = None
        self._rows: dict[Item, VideoRow] = {}

    def screen(self, items: Sequence[VideoItem]) -> list[Result]:
        """Reads the items' rows, and fails those that have no single row or no usable URL."""
        try:
            rows = self._catalogue.read(
                partial(self._read, items), self._job.stopped, gated=self._gated
            )
        except WriteRefused as refusal:
            return [_refused(item, refusal) for item in items]
        results = []
        for item in items:
            found = rows.get(int(item.text), [])
            if len(found) != 1:
                results.append(self._no_row(item, "several rows" if found else "no row"))
            elif fetchable(found[0].url):
                self._rows[item] = found[0]
            else:
                results.append(_invalid(item, "url", "is not an http(s) address"))
        return results

    def attempt(self, item: VideoItem) -> Result | Found[Visit] | Later:
        answer = resume(item, self._visit)
        if not isinstance(answer, Later):
            # The row is kept until now, since a visit starts again after a shortage of memory.
            del self._rows[item]
        return answer

    def store(self, found: Sequence[Found[Visit]]) -> list[Result]:
        """Writes each row in its own transaction, so that one which is refused fails alone."""
        return [self._write(each) for each in found if not self._job.stopped.is_set()]

    def waiting_for(self, item: VideoItem) -> str:
        row = self._rows.get(item)
        url = row and fetchable(row.url)
        return self._pages.waiting_for(url) if url else f"the database {self._catalogue.target}"

    def _read(
        self, items: Sequence[VideoItem], connection: Connection
    ) -> Mapping[int, list[VideoRow]]:
        self._table = self._table or self._videos.open(connection)
        if not self._table:
            raise VideosUnusable("the table video has gone")
        return self._table.read(connection, [int(item.text) for item in items])

    def _visit(self, item: VideoItem) -> Steps[Result | Found[Visit]]:
        """Fetches a video's page, and reads it with a profile or else by its markup."""
        row = self._rows[item]
        url = fetchable(row.url)
        assert url
        document = yield from self._pages.get(
            item, url, limit_for=_limit_for, headers_for=self._headers_for(url)
        )
        if isinstance(document, Gone):
            return Found(item, Visit(row.url, removal=document.reason))
        if not isinstance(document, Document):
            return document
        if is_detour(url, document.url):
            reason = "it redirects to the home page, as if to sign in"
            events.fetch_failed(url=url, cause=reason)
            return Result(item, Outcome.NETWORK_ERROR, reason)
        events.match_started(video=item.text)
        try:
            kind = media_type(document.content_type)
            if not is_html(kind):
                raise Mismatch("url", f"leads to {kind}, not to a page")
            page = Page(document.url, document.content_type, document.body, document.language)
            removal = self._removal_shown_by(page, url)
            if removal:
                return Found(item, Visit(row.url, removal=removal))
            profile = self._profiles.for_url(url, page.url, record=False)
            details = profile.read(page) if profile else read_markup(page, row.title)
        except Mismatch as mismatch:
            return mismatched(item, mismatch)
        events.match_succeeded(video=item.text, profile=details.profile)
        return Found(item, Visit(row.url, details))

    def _removal_shown_by(self, page: Page, url: str) -> str:
        """Returns how the page that `url` led to shows that its video is gone, or ""."""
        if page.url != url and _is_home(page, url):
            return "it redirects to the home page"
        profile = self._profiles.saying_gone(page, url, page.url)
        return f"the page matches gone in the profile {profile.name}" if profile else ""

    def _headers_for(self, url: str) -> HeadersFor:
        return partial(self._profiles.headers_for, start_hosts=[host_of(urlsplit(url))])

    def _write(self, found: Found[Visit]) -> Result:
        assert self._table
        item = found.item
        url, details, removal = found.value
        events.store_started(video=item.text, database=self._catalogue.target)
        write = partial(self._table.write, video_id=int(item.text), url=url, details=details)
        try:
            written = self._catalogue.write(write, self._job.stopped, gated=self._gated)
        except WriteRefused as refusal:
            return _refused(item, refusal)
        except UrlChanged:
            return Result(item, None, follow=[NewItem(LANE, item.text)])  # It starts again.
        except NoRow:
            return self._no_row(item, "no writable row")
        events.store_finished(video=item.text)
        if not details:
            return Result(item, Outcome.NOT_FOUND, f"the video is gone: {removal}")
        return _stored(item, details, written)

    def _no_row(self, item: Item, rows: str) -> Result:
        assert self._table
        return _invalid(item, "id", f"the table {self._table.table.name} has {rows} {item.text}")


def _stored(item: Item, details: Extraction, written: Written) -> Result:
    """Returns the result for a row that was written. Its reason names each field that was not."""
    notes = []
    for field, problem in written.unread.items():
        events.match_incomplete(
            video=item.text, profile=details.profile, field=field, cause=problem
        )
        notes.append(f"{field}: {problem} in {details.profile}")
    if written.no_room:
        notes.append(f"no room in {', '.join(written.no_room)}, left as it was")
    if written.shortened:
        notes.append(f"shortened to fit {', '.join(written.shortened)}")
    unread = len(written.unread)
    counts = {Count.WITH_UNREAD: 1, Count.FIELDS_UNREAD: unread} if unread else None
    return Result(item, Outcome.STORED, "; ".join(notes), counts=counts)


def _is_home(page: Page, asked: str) -> bool:
    """Returns whether a redirect from `asked` has led to a home page.

    At an address such as /?removed=17, only the page's own canonical address shows that.
    """
    if is_redirect_home(asked, page.url):
        return True
    bare = page.url.partition("?")[0]
    stated = [absolute(str(each), page.url) for each in page.root.xpath(_OWN_ADDRESS)]
    return bare in stated and is_redirect_home(asked, bare)


def _limit_for(headers: Mapping[str, str], _: bytes) -> int:
    return MAX_PAGE_BYTES if is_html(headers.get("content-type", "")) else 0


def _invalid(item: Item, field: str, cause: str) -> Result:
    return mismatched(item, Mismatch(field, cause), Outcome.INVALID)


def _refused(item: Item, refusal: WriteRefused) -> Result:
    return Result(item, Outcome.DATABASE_ERROR, str(refusal), permanent=True)

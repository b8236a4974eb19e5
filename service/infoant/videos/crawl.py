"""The work of the video lane: reads a row's URL, fetches that page, and fills in the row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from urllib.parse import urlsplit

from sqlalchemy import Connection

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.errors import VideosUnusable, WriteRefused
from infoant.core import events
from infoant.core.errors import BadSetting
from infoant.core.settings.video import VideoMapping
from infoant.core.steps import Later, Steps
from infoant.jobs.work import Found, Item, Job, Outcome, Result, resume
from infoant.net.fetcher import Document, host_of
from infoant.profiles.extraction import Extraction, Mismatch, mismatched
from infoant.profiles.fields import FieldType
from infoant.profiles.loading import Profiles
from infoant.profiles.page import MAX_PAGE_BYTES, Page, is_html, media_type
from infoant.profiles.profile import VIDEO_COLUMNS
from infoant.sites.fetcher import HeadersFor, PageFetcher
from infoant.sites.links import fetchable
from infoant.videos.finder import Videos
from infoant.videos.markup import read_markup
from infoant.videos.rows import VideoRow, VideoRows
from infoant.videos.table import FIELD_KINDS
from infoant.videos.values import ValueKind

LANE = "video"

_VALUE_KINDS: dict[FieldType | None, ValueKind] = {
    None: ValueKind.TEXT,
    "text": ValueKind.TEXT,
    "url": ValueKind.URL,
    "int": ValueKind.INTEGER,
    "duration": ValueKind.INTEGER,
    "float": ValueKind.NUMBER,
    "date": ValueKind.DATE,
}

VideoItem = Item[None, Steps[Result | Found[Extraction]]]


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
            elif url := fetchable(found[0].url):
                self._rows[item] = found[0]._replace(url=url)
            else:
                results.append(_invalid(item, "url", "is not an http(s) address"))
        return results

    def _read(
        self, items: Sequence[VideoItem], connection: Connection
    ) -> Mapping[int, list[VideoRow]]:
        self._table = self._table or self._videos.open(connection)
        if not self._table:
            raise VideosUnusable("the table video has gone")
        return self._table.read(connection, [int(item.text) for item in items])

    def attempt(self, item: VideoItem) -> Result | Found[Extraction] | Later:
        answer = resume(item, self._visit)
        if not isinstance(answer, Later):
            # The row is kept until now, since a visit starts again after a shortage of memory.
            del self._rows[item]
        return answer

    def _visit(self, item: VideoItem) -> Steps[Result | Found[Extraction]]:
        """Fetches a video's page, and reads it with a profile or else by its markup."""
        url, title = self._rows[item]
        document = yield from self._pages.get(
            item, url, limit_for=_limit_for, headers_for=self._headers_for(url)
        )
        if not isinstance(document, Document):
            return document
        events.match_started(video=item.text)
        try:
            kind = media_type(document.content_type)
            if not is_html(kind):
                raise Mismatch("url", f"leads to {kind}, not to a page")
            page = Page(document.url, document.content_type, document.body)
            profile = self._profiles.for_url(url, page.url, record=False)
            extraction = profile.read(page) if profile else read_markup(page, title)
        except Mismatch as mismatch:
            return mismatched(item, mismatch)
        events.match_succeeded(video=item.text, profile=extraction.profile)
        return Found(item, extraction)

    def _headers_for(self, url: str) -> HeadersFor:
        return partial(self._profiles.headers_for, start_hosts=[host_of(urlsplit(url))])

    def store(self, found: Sequence[Found[Extraction]]) -> list[Result]:
        """Writes each row in its own transaction, so that one which is refused fails alone."""
        return [self._write(each) for each in found if not self._job.stopped.is_set()]

    def _write(self, found: Found[Extraction]) -> Result:
        assert self._table
        item = found.item
        profile, values = found.value
        fields = {name: values.get(name) for name in VIDEO_COLUMNS} | {"profile": profile}
        own = {name: value for name, value in values.items() if name not in VIDEO_COLUMNS}
        events.store_started(video=item.text, database=self._catalogue.target)
        write = partial(self._table.write, video_id=int(item.text), fields=fields, own=own)
        try:
            left_alone = self._catalogue.write(write, self._job.stopped, gated=self._gated)
        except WriteRefused as refusal:
            return _refused(item, refusal)
        events.store_finished(video=item.text)
        if left_alone is None:
            return self._no_row(item, "no writable row")
        reason = f"no room in {', '.join(left_alone)}, left as it was" if left_alone else ""
        return Result(item, Outcome.STORED, reason)

    def _no_row(self, item: Item, rows: str) -> Result:
        assert self._table
        return _invalid(item, "id", f"the table {self._table.table.name} has {rows} {item.text}")


def profile_fields(profiles: Profiles) -> dict[str, set[ValueKind]]:
    """Returns the kinds of value that each field of the video profiles may hold."""
    kinds = defaultdict(set)
    versions = [
        each for profile in profiles.all() if not profile.record for each in profile.versions
    ]
    for version in versions:
        for name, field in version.fields.items():
            kinds[name].add(ValueKind.LIST if field.many else _VALUE_KINDS[field.type])
    return kinds


def require_known_fields(mapping: VideoMapping | None, profiles: Profiles) -> None:
    """Raises BadSetting if [video] maps an unknown field, which would silently stay empty."""
    known = [*FIELD_KINDS, *sorted(profile_fields(profiles).keys() - FIELD_KINDS.keys())]
    for field in (mapping and mapping.columns) or ():
        if field not in known:
            problem = f"columns: {field} is no field of ours or of a profile: {', '.join(known)}"
            raise BadSetting("[video] (INFOANT_VIDEO)", problem)


def _limit_for(headers: Mapping[str, str], _: bytes) -> int:
    return MAX_PAGE_BYTES if is_html(headers.get("content-type", "")) else 0


def _invalid(item: Item, field: str, cause: str) -> Result:
    return mismatched(item, Mismatch(field, cause), Outcome.INVALID)


def _refused(item: Item, refusal: WriteRefused) -> Result:
    return Result(item, Outcome.DATABASE_ERROR, str(refusal), permanent=True)

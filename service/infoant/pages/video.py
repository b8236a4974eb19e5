"""The work of the video lane: a row of `video` in, that row's details out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from infoant import events
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.videos import read_video, write_video
from infoant.fetch.fetcher import Document
from infoant.pages.extraction import Extraction, Mismatch, as_json, mismatched
from infoant.pages.fetcher import PageFetcher
from infoant.pages.links import fetchable
from infoant.pages.markup import read_markup
from infoant.pages.page import Page, is_html, media_type
from infoant.pages.profiles import VIDEO_COLUMNS, Profiles
from infoant.util.text import storable
from infoant.work import Found, Item, Job, Later, Outcome, Result, Steps, resume

LANE = "video"

VideoItem = Item[None, Steps[Result | Found[Extraction]]]


class VideoCrawl:
    """Writing a row twice does no harm, so this needs no receipt."""

    def __init__(
        self, job: Job, catalogue: Catalogue, pages: PageFetcher, profiles: Profiles
    ) -> None:
        self._job = job
        self._catalogue = catalogue
        self._pages = pages
        self._profiles = profiles
        self._rows: dict[Item, tuple[str, str]] = {}

    def screen(self, items: Sequence[VideoItem]) -> list[Result]:
        results = []
        for item in items:
            read = partial(read_video, video_id=int(item.text))
            if (row := self._catalogue.read(read, self._job.stopped)) is None:
                results.append(_no_row(item))
            elif url := fetchable(row.url or ""):
                self._rows[item] = (url, row.title or "")
            else:
                results.append(_invalid(item, "url", "is not an http(s) address"))
        return results

    def attempt(self, item: VideoItem) -> Result | Found[Extraction] | Later:
        return resume(item, self._visit)

    def _visit(self, item: VideoItem) -> Steps[Result | Found[Extraction]]:
        url, title = self._rows[item]
        document = yield from self._pages.get(item, url, reads=is_html)
        if not isinstance(document, Document):
            return document
        events.match_started(video=item.text)
        try:
            if not is_html(kind := media_type(document.content_type)):
                raise Mismatch("url", f"leads to {kind}, not to a page")
            page = Page(document.url, document.content_type, document.body)
            profile = self._profiles.for_url(url, page.url, record=False)
            extraction = profile.read(page) if profile else read_markup(page, title)
        except Mismatch as mismatch:
            return mismatched(item, mismatch)
        events.match_succeeded(video=item.text, profile=extraction.profile)
        return Found(item, extraction)

    def store(self, found: Sequence[Found[Extraction]]) -> list[Result]:
        results = []
        for each in found:
            events.store_started(video=each.item.text, database=self._catalogue.target)
            write = partial(write_video, video_id=int(each.item.text), columns=_columns(each.value))
            still_there = self._catalogue.write(write, self._job.stopped)
            events.store_finished(video=each.item.text)
            results.append(Result(each.item, Outcome.STORED) if still_there else _no_row(each.item))
        return results


def _invalid(item: Item, field: str, cause: str) -> Result:
    return mismatched(item, Mismatch(field, cause), Outcome.INVALID)


def _no_row(item: Item) -> Result:
    return _invalid(item, "id", f"the table video has no row {item.text}")


def _columns(extraction: Extraction) -> dict[str, Any]:
    columns = {name: extraction.fields.get(name) for name in VIDEO_COLUMNS}
    if isinstance(columns["tags"], list):
        columns["tags"] = storable(", ".join(columns["tags"]))
    extra = {name: value for name, value in extraction.fields.items() if name not in columns}
    return columns | {"extra": as_json(extra), "profile": extraction.profile}

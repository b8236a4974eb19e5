"""Reads a video's details from a page's own markup: JSON-LD, then microdata, then Open Graph."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from infoant.profiles.dates import read_date, read_datetime
from infoant.profiles.extraction import Extraction, Mismatch
from infoant.profiles.numbers import read_integer
from infoant.profiles.page import Page, absolute
from infoant.profiles.values import read_duration, read_text
from infoant.search.spelling import words
from infoant.videos.structured_data import Node, as_node, each_of, nodes_in, texts_in, types_of

_MAX_VIDEOS = 200
_MAX_TAGS = 100
_SAME_VIDEO = 0.8
# A page may describe one of these without showing it.
_WORKS = {"Movie", "TVEpisode", "Episode", "TVClip"}
_AUDIO = re.compile(r"song|album|music|band|audio|sound|podcast|playlist")
# What a site shows for an upload date of 0, in one time zone or another.
_EPOCHS = {date(1900, 1, 1), date(1969, 12, 31), date(1970, 1, 1)}


class _Description(NamedTuple):
    """What one piece of markup says of one video: each field's texts, best first."""

    syntax: str
    texts: dict[str, list[str]]

    @property
    def title(self) -> str:
        return next(iter(self.texts["page_title"]), "")


def read_markup(page: Page, wanted_title: str = "") -> Extraction:
    """Returns the details of a page's video. Raises Mismatch for a page with no video.

    Of several videos, `wanted_title` picks one.
    """
    meta = _meta_tags(page)
    page_title = read_text(page.root.findtext(".//title") or "")
    graph = _from_open_graph(meta, page_title)
    shows_video = _open_graph_shows_video(meta)
    videos = _video_nodes(nodes_in(page), shows_video=shows_video)
    described = (_from_schema(syntax, node) for syntax, node in videos[:_MAX_VIDEOS])
    sources = [each for each in described if any(each.texts.values())]
    if not (sources or shows_video):
        raise Mismatch("video", "the page's markup shows none, and no profile is for its address")

    sources = _of_one_video(sources, graph, wanted_title)
    readers: dict[str, Callable[[str], object]] = {
        "page_title": read_text,
        "description": read_text,
        # A duration of 0 means a live stream, or that the site left it blank.
        "duration_s": lambda text: read_duration(text) or None,
        "upload_date": _read_upload_date,
        "uploader": read_text,
        "thumbnail_url": lambda text: read_text(absolute(text, page.base_url) or ""),
        "view_count": read_integer,
    }
    fields = {}
    problems = {}
    for name, read in readers.items():
        try:
            fields[name] = _first_readable(sources, name, read)
        except ValueError as error:
            fields[name] = None
            problems[name] = str(error)
    tags = next(filter(None, (source.texts["tags"] for source in sources)), [])
    parts = (read_text(part) for each in tags[:_MAX_TAGS] for part in re.split("[,，]", each))
    fields["tags"] = list(dict.fromkeys(filter(None, parts)))[:_MAX_TAGS] or None
    if not fields["page_title"]:
        raise Mismatch("page_title", "the page's markup gives none")
    return Extraction(f"markup/{sources[0].syntax}", fields, problems, _uploaded_at(sources))


def _read_upload_date(text: str) -> date:
    day = read_date(text)
    if day in _EPOCHS:
        raise ValueError(f"{text!r} is not a real date")
    return day


def _uploaded_at(sources: list[_Description]) -> datetime | None:
    """Returns the upload date with its time, from the text that gave the date."""

    def read(text: str) -> datetime:
        _read_upload_date(text)
        return read_datetime(text)

    with suppress(ValueError):
        moment: datetime | None = _first_readable(sources, "upload_date", read)
        return moment
    return None


def _video_nodes(nodes: list[tuple[str, Node]], *, shows_video: bool) -> list[tuple[str, Node]]:
    """Returns the VideoObjects, or if there are none, the films and episodes that can be played."""
    video_objects = [
        (syntax, node)
        for syntax, node in nodes
        if any(kind.endswith("VideoObject") for kind in types_of(node))
    ]
    return video_objects or [
        (syntax, node)
        for syntax, node in nodes
        if types_of(node) & _WORKS and (shows_video or node.keys() & {"embedurl", "contenturl"})
    ]


def _of_one_video(
    sources: list[_Description], graph: _Description, wanted_title: str
) -> list[_Description]:
    """Returns only the descriptions that are of the wanted video, the best first.

    A page may describe several videos, and one's duration must never fill a gap in another's
    details.
    """
    syntaxes = [source.syntax for source in sources]
    if len(set(syntaxes)) == len(syntaxes):
        named = [source for source in sources if source.title]
        fits = [words(source.title) == words(wanted_title) for source in named]
        if len(named) < 2 or (
            _likeness(named[0].title, named[1].title) >= _SAME_VIDEO and (fits[0] or not any(fits))
        ):
            return [*sources, graph]

    def similarity(source: _Description) -> tuple[float, float]:
        to_wanted = _likeness(source.title, wanted_title)
        return to_wanted if to_wanted > 0.4 else 0, _likeness(source.title, graph.title)

    best = max(sources, key=similarity)
    same = [each for each in sources if words(each.title) == words(best.title)]
    main = max(sources, key=lambda source: similarity(source)[1])
    return [*same, graph] if main in same and similarity(best)[1] >= _SAME_VIDEO else same


def _likeness(one: str, other: str) -> float:
    """Returns how alike two titles are, from 0 to 1.

    A title within a longer one, as beside a site's name, counts as nearly the same.
    """
    first, second = (f" {' '.join(words(each[:200]))} " for each in (one, other))
    if not (first.strip() and second.strip()):
        return 0
    ratio = SequenceMatcher(None, first, second, autojunk=False).ratio()
    is_within = first in second or second in first
    return _SAME_VIDEO + (1 - _SAME_VIDEO) * ratio if is_within else ratio * _SAME_VIDEO


def _first_readable(sources: list[_Description], name: str, read: Callable[[str], Any]) -> Any:
    """Returns the best value of a field that `read` accepts, or None if the markup has none.

    Raises ValueError if it has some text for the field, and none of it can be read.
    """
    errors = []
    for text in (text for source in sources for text in source.texts[name]):
        try:
            value = read(text)
        except ValueError as error:
            errors.append(error)
            continue
        if value not in (None, ""):
            return value
    if errors:
        raise errors[0]
    return None


def _from_schema(syntax: str, node: Node) -> _Description:
    """Returns what a schema.org node says of its video."""

    def under(*names: str, keys: tuple[str, ...] = ()) -> list[str]:
        return [text for name in names for text in texts_in(node.get(name), *keys)]

    counters = map(as_node, each_of(node.get("interactionstatistic")))
    views = [
        each
        for each in counters
        if types_of(each, "interactiontype") & {"WatchAction", "ViewAction"}
    ]
    plays = [
        each
        for each in under("interactioncount")
        if not re.match("User(?!Plays|PageVisits|Views)", each)
    ]
    texts = {
        "page_title": under("name", "headline"),
        "description": under("description"),
        "duration_s": under("duration"),
        "upload_date": under("uploaddate", "datepublished"),
        "uploader": [
            each for each in under("author", "creator", keys=("name",)) if "://" not in each
        ],
        "thumbnail_url": under("thumbnailurl", "thumbnail", "image", keys=("url", "contenturl")),
        "view_count": [
            text for each in views for text in texts_in(each.get("userinteractioncount"))
        ]
        + plays,
        "tags": under("keywords", keys=("name",)),
    }
    return _Description(syntax, texts)


def _meta_tags(page: Page) -> defaultdict[str, list[str]]:
    """Returns the contents of the meta tags, by name.

    Pages write Open Graph under `name` as well as `property`, and also outside the head.
    """
    tags: defaultdict[str, list[str]] = defaultdict(list)
    for tag in page.root.iter("meta"):
        name = tag.get("property") or tag.get("name") or ""
        tags[name.strip().lower()] += texts_in(tag.get("content"))
    return tags


def _open_graph_shows_video(meta: defaultdict[str, list[str]]) -> bool:
    kind = " ".join(meta["og:type"]).lower()
    if "video" in kind or "movie" in kind:
        return True
    # Music sites offer their player as og:video too.
    has_player = meta["og:video"] or meta["og:video:url"] or meta["og:video:secure_url"]
    return bool(has_player) and not (_AUDIO.search(kind) or meta["og:audio"])


def _from_open_graph(meta: defaultdict[str, list[str]], page_title: str) -> _Description:
    def video(name: str) -> list[str]:
        return meta[f"video:{name}"] + meta[f"og:video:{name}"]

    texts = {
        "page_title": meta["og:title"] or texts_in(page_title),
        "description": meta["og:description"] + meta["description"],
        "duration_s": video("duration") + meta["og:duration"],
        "upload_date": video("release_date"),
        "uploader": [],
        "thumbnail_url": meta["og:image"] + meta["og:image:secure_url"],
        "view_count": [],
        "tags": video("tag"),
    }
    return _Description("open-graph", texts)

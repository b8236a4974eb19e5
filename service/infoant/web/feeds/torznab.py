"""`/torznab/api`: reads what Sonarr, Radarr, Prowlarr and FlexGet ask for."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from http import HTTPStatus

from werkzeug import Response

from infoant.api.search import FILTERS, MAX_PAGE_SIZE, Search
from infoant.core.errors import BadParameter
from infoant.search.query import Order
from infoant.web.feeds import torznab_xml
from infoant.web.feeds.route import FeedRequest
from infoant.web.feeds.torznab_categories import AUDIO, BOOKS, MOVIES, TV, sections_of
from infoant.web.feeds.torznab_xml import Function

PATH = "/torznab/api"

_PAGE_SIZE = 100
_FUNCTIONS = {
    "search": Function("search", None, ("q",)),
    "tvsearch": Function("tv-search", TV, ("q", "season", "ep")),
    "movie": Function("movie-search", MOVIES, ("q", "year")),
    "music": Function("music-search", AUDIO, ("q", "artist", "album")),
    "book": Function("book-search", BOOKS, ("q", "author", "title")),
}
_WORDS = ("artist", "album", "author", "title", "q")
_OWN_FILTERS = [name for name in FILTERS if name not in ("season", "episode", "since")]
_IDS = ("imdbid", "tmdbid", "tvdbid", "tvmazeid", "traktid", "doubanid", "rid")
_BAD_KEY, _MISSING, _BAD_PARAMETER, _NO_FUNCTION, _UNKNOWN = 100, 200, 201, 202, 900


def answer(asked: FeedRequest) -> Response:
    if not (name := asked.text("t").lower()):
        return torznab_xml.error(_MISSING, "t is missing")
    if name == "caps":
        return torznab_xml.caps(_FUNCTIONS.values(), _PAGE_SIZE, MAX_PAGE_SIZE)
    if not (function := _FUNCTIONS.get(name)):
        return torznab_xml.error(_NO_FUNCTION, f"t is not one of caps, {', '.join(_FUNCTIONS)}")
    search = _search(asked, function)
    return torznab_xml.feed(asked.run(search), search.offset, asked.url.removesuffix(PATH))


def error(status: int, cause: str) -> Response:
    """Newznab answers a bad parameter with 200, and some clients read the cause only then."""
    if status == HTTPStatus.BAD_REQUEST:
        return torznab_xml.error(_BAD_PARAMETER, cause)
    is_refused = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    return torznab_xml.error(_BAD_KEY if is_refused else _UNKNOWN, cause, status)


def _search(asked: FeedRequest, function: Function) -> Search:
    words = " ".join(filter(None, map(asked.text, _WORDS)))
    aired = _air_date(asked.text("season"), asked.text("ep"))
    search = Search.read(
        words,
        **{name: asked.text(name) for name in _OWN_FILTERS},
        season="" if aired else asked.text("season"),
        episode="" if aired else asked.text("ep") or asked.text("episode"),
        since=asked.text("since") or _days_ago(asked.number("maxage")),
        order=Order.NEWEST,  # clients stop reading at the first item that is older than they need
        offset=asked.number("offset"),
        limit=min(asked.number("limit") or _PAGE_SIZE, MAX_PAGE_SIZE),
    )
    numbers = _categories(asked.text("cat")) or set(filter(None, [function.category]))
    sections = sections_of(numbers) if numbers else None
    # An id cannot be matched, and all of the catalogue would be the wrong answer.
    if sections == () or (not words and any(map(asked.text, _IDS))):
        return replace(search, query=None, infohash=None)
    # A private torrent is found only through its tracker. As a bare magnet link it would never
    # start, and the client would announce its hash to the DHT.
    filters = replace(search.filters, air_date=aired, sections=sections, only_public=True)
    return replace(search, filters=filters)


def _categories(text: str) -> set[int]:
    if not re.fullmatch(r"(?:\d{1,9}(?!\d)|[, ])*", text):
        raise BadParameter("cat", "is not a list of numbers like 5030,5040")
    return set(map(int, re.findall(r"\d+", text)))


def _air_date(season: str, episode: str) -> date | None:
    """A dated show is asked for as `season=2024&ep=05/31`."""
    if "/" not in episode:
        return None
    try:
        return datetime.strptime(f"{season}/{episode}", "%Y/%m/%d").date()
    except ValueError:
        raise BadParameter("ep", "is not a day like 05/31, with the year as season") from None


def _days_ago(days: int | None) -> str:
    if days and days < 0:
        raise BadParameter("maxage", "is negative")
    return (datetime.now(UTC) - timedelta(min(days, 36_500))).isoformat() if days else ""

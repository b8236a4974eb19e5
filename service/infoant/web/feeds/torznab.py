"""`/torznab/api`: reads what Sonarr, Radarr, Prowlarr and FlexGet ask for."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from flask import g, request
from werkzeug import Response

from infoant.api.search import Search
from infoant.api.search_request import FILTERS, MAX_PAGE_SIZE, SearchRequest
from infoant.api.torrent_files import has_usable_file
from infoant.core.errors import BadParameter
from infoant.search.query import Order
from infoant.torrents.categories import ADULT, SUSPICIOUS
from infoant.web.feeds import torznab_xml
from infoant.web.feeds.common import (
    ALL_METHODS,
    access,
    archive,
    feed_blueprint,
    number_parameter,
    parameter,
    query_name,
    run_search,
)
from infoant.web.feeds.json_api import FILE_PATH
from infoant.web.feeds.torznab_categories import (
    ANIME,
    AUDIO,
    BOOKS,
    MOVIES,
    TV,
    XXX,
    categories_of,
    sections_of,
)
from infoant.web.feeds.torznab_xml import FeedItem, Function

PATH = "/torznab/api"

_PAGE_SIZE = 100
_FUNCTIONS = {
    "search": Function("search", None, ("q",)),
    "tvsearch": Function("tv-search", TV, ("q", "season", "ep")),
    "movie": Function("movie-search", MOVIES, ("q", "year")),
    "music": Function("music-search", AUDIO, ("q", "artist", "album")),
    "audio": Function("audio-search", AUDIO, ("q", "artist", "album")),
    "book": Function("book-search", BOOKS, ("q", "author", "title")),
}
_WORDS = ("artist", "album", "author", "title", "q")
_IDS = ("imdbid", "tmdbid", "tvdbid", "tvmazeid", "traktid", "doubanid", "rid")

# Newznab's error codes.
_BAD_KEY = 100
_MISSING = 200
_BAD_PARAMETER = 201
_NO_FUNCTION = 202
_UNKNOWN = 900


def _error_reply(status: int, cause: str) -> Response:
    """Returns Torznab's error document for an HTTP status."""
    # Newznab answers a bad parameter with 200, and some clients read the cause only then.
    if status == HTTPStatus.BAD_REQUEST:
        return torznab_xml.error(_BAD_PARAMETER, cause)
    is_refused = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    return torznab_xml.error(_BAD_KEY if is_refused else _UNKNOWN, cause, status)


routes = feed_blueprint("torznab", _error_reply)


@routes.route(PATH, methods=ALL_METHODS, strict_slashes=False)
def answer() -> Response:
    """Returns the capabilities or a feed of results, as the parameter `t` asks."""
    name = parameter("t").lower()
    if not name:
        return torznab_xml.error(_MISSING, "t is missing")
    if name == "caps":
        return torznab_xml.caps(_FUNCTIONS.values(), _PAGE_SIZE, MAX_PAGE_SIZE)
    if name not in _FUNCTIONS:
        return torznab_xml.error(_NO_FUNCTION, f"t is not one of caps, {', '.join(_FUNCTIONS)}")
    words = " ".join(filter(None, map(parameter, _WORDS)))
    numbers = _categories(parameter("cat")) or set(filter(None, [_FUNCTIONS[name].category]))
    # A name seldom shows that it is anime. A client that asks for a title there knows that it is.
    series_are_anime = bool(words) and ANIME in numbers
    search = _search(words, numbers | {TV} if series_are_anime else numbers)
    console_url = access().public_url(request).removesuffix(PATH)
    results = run_search(search)
    items = [
        FeedItem(
            each, categories_of(each, series_are_anime=series_are_anime), _link(each, console_url)
        )
        for each in results.torrents
    ]
    return torznab_xml.feed(items, search.offset, results.total, console_url)


def _link(torrent: dict[str, Any], console_url: str) -> str:
    """Returns the address of a torrent's file, with the caller's key, or else its magnet link."""
    if not has_usable_file(torrent, archive()):
        return str(torrent["magnet"])
    key = f"?{urlencode({'apikey': g.api_key})}" if g.api_key else ""
    return console_url + FILE_PATH.format(torrent["infohash"]) + key


def _search(words: str, numbers: set[int]) -> Search:
    """Returns the search for words in categories, with the request's other parameters."""
    aired = _air_date(parameter("season"), parameter("ep"))
    values: dict[str, object] = {name: parameter(name) for name in (*FILTERS, "offset")}
    values |= {
        "query": words,
        "episode": parameter("ep") or parameter("episode"),
        "since": parameter("since") or _days_ago(number_parameter("maxage")),
        "order": Order.NEWEST,  # clients stop reading at the first item that is too old for them
        "limit": min(number_parameter("limit") or _PAGE_SIZE, MAX_PAGE_SIZE),
    }
    if aired:
        del values["season"], values["episode"]
    search = Search.of(SearchRequest.read(values, query_name))

    sections = sections_of(numbers) if numbers else None
    # The catalogue has no ids such as IMDb's, so a search by id alone must find nothing, not all.
    if sections == () or (not words and any(map(parameter, _IDS))):
        return replace(search, query=None, infohash=None)
    # A private torrent is found only through its tracker. As a bare magnet link it would never
    # start, and the client would announce its hash to the DHT.
    filters = replace(
        search.filters,
        air_date=aired,
        sections=sections,
        only_public=True,
        withheld_labels=(SUSPICIOUS,) if XXX in numbers else (SUSPICIOUS, ADULT),
    )
    return replace(search, filters=filters)


def _categories(text: str) -> set[int]:
    """Returns the numbers in the parameter `cat`."""
    if not re.fullmatch(r"(?:\d{1,9}(?!\d)|[, ])*", text):
        raise BadParameter("cat", "is not a list of numbers like 5030,5040")
    return set(map(int, re.findall(r"\d+", text)))


def _air_date(season: str, episode: str) -> date | None:
    """Returns the day of a dated show, which is asked for as `season=2024&ep=05/31`."""
    if "/" not in episode:
        return None
    try:
        return datetime.strptime(f"{season}/{episode}", "%Y/%m/%d").date()
    except ValueError:
        raise BadParameter("ep", "is not a day like 05/31, with the year as season") from None


def _days_ago(days: int | None) -> str:
    """Returns the ISO 8601 time that `maxage` stands for, or "" for no limit."""
    if days and days < 0:
        raise BadParameter("maxage", "is negative")
    return (datetime.now(UTC) - timedelta(min(days, 36_500))).isoformat() if days else ""

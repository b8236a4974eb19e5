"""Torznab's three documents: capabilities, an RSS feed of results, and an error."""

from collections.abc import Iterable, Iterator
from datetime import UTC
from email.utils import format_datetime
from typing import Any, NamedTuple

from lxml import etree
from lxml.builder import ElementMaker
from werkzeug import Response

from infoant import __version__
from infoant.core.text import xml_safe
from infoant.web.feeds.torznab_categories import CATEGORIES, parent_of

_NAMESPACES = {"torznab": "http://torznab.com/schemas/2015/feed"}
_PLAIN = ElementMaker()
_RSS = ElementMaker(nsmap=_NAMESPACES)
_TORZNAB = ElementMaker(namespace=_NAMESPACES["torznab"], nsmap=_NAMESPACES)


class Function(NamedTuple):
    """One of Torznab's search functions, such as `tvsearch`."""

    name_in_caps: str
    category: int | None  # that it searches, unless `cat` says otherwise
    parameters: tuple[str, ...]


class FeedItem(NamedTuple):
    """A torrent's row, with its Newznab categories and the link by which a client grabs it."""

    torrent: dict[str, Any]
    categories: list[int]
    link: str


def caps(functions: Iterable[Function], page_size: int, max_page_size: int) -> Response:
    """Returns the capabilities document: the functions, limits and categories."""
    searches = [
        _PLAIN(each.name_in_caps, available="yes", supportedParams=",".join(each.parameters))
        for each in functions
    ]
    parents: dict[int, etree._Element] = {}
    for number, category in CATEGORIES.items():
        if number == parent_of(number):
            parents[number] = _PLAIN.category(id=str(number), name=category.name)
        else:
            parents[parent_of(number)].append(_PLAIN.subcat(id=str(number), name=category.name))
    document = _PLAIN.caps(
        _PLAIN.server(title="infoant", version=__version__),
        _PLAIN.limits(default=str(page_size), max=str(max_page_size)),
        _PLAIN.searching(*searches),
        _PLAIN.categories(*parents.values()),
    )
    return _response(document, "application/xml")


def feed(items: Iterable[FeedItem], offset: int, total: int, console_url: str) -> Response:
    """Returns search results as RSS, with links to the console's pages."""
    channel = _RSS.channel(
        _RSS.title("infoant"),
        _RSS.description("Torrents in the catalogue, the newest first"),
        _RSS.link(xml_safe(f"{console_url}/search")),
        _TORZNAB.response(offset=str(offset), total=str(total)),
        *(_item(each, console_url) for each in items),
    )
    return _response(_RSS.rss(channel, version="2.0"), "application/rss+xml")


def error(code: int, cause: str, status: int = 200) -> Response:
    """Returns an error document with one of Newznab's codes."""
    document = _PLAIN.error(code=str(code), description=xml_safe(cause))
    return _response(document, "application/xml", status)


def _item(item: FeedItem, console_url: str) -> etree._Element:
    torrent, categories, _ = item
    link = xml_safe(item.link)
    size = str(torrent["total_size"])
    return _RSS.item(
        _RSS.title(xml_safe(torrent["name"])),
        _RSS.guid(torrent["infohash"], isPermaLink="false"),
        _RSS.link(link),
        _RSS.comments(xml_safe(f"{console_url}/torrents/{torrent['infohash']}")),
        _RSS.pubDate(format_datetime(torrent["first_seen"].replace(tzinfo=UTC))),
        _RSS.size(size),
        _RSS.enclosure(url=link, length=size, type="application/x-bittorrent"),
        *(
            _TORZNAB.attr(name=name, value=str(value))
            for name, value in _attributes(torrent, categories)
            if value is not None
        ),
    )


def _attributes(torrent: dict[str, Any], categories: list[int]) -> Iterator[tuple[str, object]]:
    """Yields the name and the value of each `torznab:attr` of an item."""
    yield from (("category", number) for number in categories)
    yield "size", torrent["total_size"]
    yield "files", torrent["file_count"] or None
    yield "infohash", torrent["infohash"]
    yield "magneturl", torrent["magnet"]
    if torrent["seeders"] is not None:  # a client would turn down a torrent that says 0
        yield "seeders", torrent["seeders"]
        yield "leechers", torrent["leechers"]
        yield "peers", torrent["seeders"] + (torrent["leechers"] or 0)
    release = torrent["release"]
    if release:
        yield from ((name, release[name]) for name in ("year", "season", "episode"))


def _response(document: etree._Element, mimetype: str, status: int = 200) -> Response:
    body = etree.tostring(document, encoding="UTF-8", xml_declaration=True, pretty_print=True)
    return Response(body, status, mimetype=mimetype)

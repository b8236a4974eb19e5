"""Finds the links and the hashes in RSS and Atom.

feedparser would give up the names of the elements that sites invent, which is where hashes stand.
"""

import re
from collections.abc import Iterator

from lxml.etree import _Element as Element

from infoant.profiles.page import absolute
from infoant.profiles.values import unescape
from infoant.sites.links import NOT_A_PAGE, TORRENT_NAME
from infoant.torrents.infohash import parse_infohash

_HREF = re.compile(r"""href=["']([^"'<>]{1,4000})""", re.IGNORECASE)
_HASH_NAME = re.compile(r"(?:info|torrent)?[-_]?hash|btih", re.IGNORECASE)
_UNTYPED = ("", "application/octet-stream")


def feed_links(top: Element) -> Iterator[tuple[str, bool]]:
    """Each with whether the feed says that it is a torrent."""
    for element in top.iter("*"):
        if (name := _name(element)) in ("description", "encoded", "content", "summary"):
            hrefs = map(unescape, _HREF.findall(element.text or ""))
            yield from ((each, True) for each in hrefs if TORRENT_NAME.search(each))
        is_media = name == "content" and "url" in element.attrib
        if not (is_media or name in ("enclosure", "link")):
            continue
        text = element.get("url") or element.get("href") or element.text or ""
        text = absolute(text, element.base or "") or text  # by any xml:base
        kind, relation = element.get("type", "").lower(), element.get("rel")
        if is_media or name == "enclosure" or relation == "enclosure":
            is_other = NOT_A_PAGE.search(text) or element.get("medium") or (is_media and not kind)
            if (
                (kind in _UNTYPED and not is_other)
                or "torrent" in kind
                or TORRENT_NAME.search(text)
            ):
                yield text, True
        elif relation != "self":
            yield text, "torrent" in kind


def feed_hashes(root: Element) -> Iterator[str]:
    """Of the entries that link no torrent file. That file is surer to be there than a cache's."""
    for entry in root.iter("{*}item", "{*}entry"):
        if not any(
            is_torrent or TORRENT_NAME.search(text) for text, is_torrent in feed_links(entry)
        ):
            yield from filter(None, map(_hash_in, entry.iter("*")))


def _hash_in(element: Element) -> str | None:
    name, text = _name(element), element.text
    if name == "attr":  # Torznab's
        name, text = element.get("name", ""), element.get("value")
    is_checksum = name == "hash" and ("mrss" in str(element.tag) or "algo" in element.attrib)
    return (
        parse_infohash((text or "").strip())
        if _HASH_NAME.fullmatch(name) and not is_checksum
        else None
    )


def _name(element: Element) -> str:
    """Without its namespace, or a prefix that the feed forgot to declare."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]

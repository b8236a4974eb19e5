"""Finds the links and the hashes in RSS and Atom.

It does not use feedparser, which loses the names of the elements that sites invent for hashes.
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
    """Yields each link below `top`, and whether the feed says that it is a torrent."""
    for element in top.iter("*"):
        name = _name(element)
        if name in ("description", "encoded", "content", "summary"):
            hrefs = map(unescape, _HREF.findall(element.text or ""))
            yield from ((each, True) for each in hrefs if TORRENT_NAME.search(each))
        if name == "guid" and _is_only_link(element):
            yield (element.text or "").strip(), False
        is_media = name == "content" and "url" in element.attrib
        if not (is_media or name in ("enclosure", "link")):
            continue
        text = element.get("url") or element.get("href") or element.text or ""
        text = absolute(text, element.base or "") or text  # This applies xml:base, if there is one.
        kind = element.get("type", "").lower()
        relation = element.get("rel")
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


def _is_only_link(guid: Element) -> bool:
    """Returns whether an item's `guid` is its address, and the item has no `link` beside it."""
    is_address = (guid.text or "").strip().startswith(("http://", "https://"))
    item = guid.getparent()
    has_link = item is not None and bool((item.findtext("{*}link") or "").strip())
    return is_address and guid.get("isPermaLink", "true").lower() == "true" and not has_link


def feed_hashes(root: Element) -> Iterator[str]:
    """Yields the hashes of the entries that link no torrent file.

    Where there is a file, it is preferred, since a cache may lack the torrent.
    """
    for entry in root.iter("{*}item", "{*}entry"):
        if not any(
            is_torrent or TORRENT_NAME.search(text) for text, is_torrent in feed_links(entry)
        ):
            yield from filter(None, map(_hash_in, entry.iter("*")))


def _hash_in(element: Element) -> str | None:
    """Returns the infohash that an element holds, if its name says that it holds one."""
    name = _name(element)
    text = element.text
    if name == "attr":  # Torznab writes <attr name="infohash" value="...">.
        name = element.get("name", "")
        text = element.get("value")
    is_checksum = name == "hash" and ("mrss" in str(element.tag) or "algo" in element.attrib)
    return (
        parse_infohash((text or "").strip())
        if _HASH_NAME.fullmatch(name) and not is_checksum
        else None
    )


def _name(element: Element) -> str:
    """Returns an element's name without its namespace or an undeclared prefix."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]

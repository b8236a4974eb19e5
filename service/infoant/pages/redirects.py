"""A redirect's target becomes an item, so that it meets the same checks and is fetched once."""

from collections.abc import Callable, Sequence

from infoant.pages.links import Link, key_of, read_link
from infoant.torrents import crawl
from infoant.torrents.infohash import parse_infohash
from infoant.work import Item, NewItem, Outcome, Result

_MAX_REDIRECTS = 5


def hash_item(infohash: str) -> NewItem:
    return NewItem(crawl.LANE, infohash, key=key_of(infohash[:40]))


def is_same(here: Link, url: str) -> bool:
    """A redirect to the same address, written in another way, is followed on the spot."""
    return (link := read_link(url)) is not None and link.key == here.key


def redirected(
    item: Item, redirected_from: Sequence[str], url: str, onward: Callable[[Link], NewItem | None]
) -> Result:
    """`redirected_from` ends with the item's own address."""
    if infohash := parse_infohash(url):
        return Result(item, None, follow=[hash_item(infohash)])
    if not (link := read_link(url)):
        return Result(item, Outcome.NOT_FOUND, "it redirects to no usable address")
    if link.canonical in redirected_from or len(redirected_from) > _MAX_REDIRECTS:
        reason = f"it redirects in a loop, or over {_MAX_REDIRECTS} times"
        return Result(item, Outcome.NOT_FOUND, reason)
    if target := onward(link):
        return Result(item, None, follow=[target])
    return Result(item, Outcome.SKIPPED, "it redirects out of the crawl's scope")

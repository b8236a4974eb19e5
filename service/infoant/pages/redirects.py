"""Fetches a crawl's link. A redirect's target becomes a new item, so that it goes through the same
robots.txt, scope and duplicate checks as any other link.
"""

from collections.abc import Callable, Sequence

from infoant.fetch.errors import Redirected
from infoant.fetch.fetcher import MAX_REDIRECTS, Document
from infoant.pages.links import Link, key_of, read_link
from infoant.torrents import crawl
from infoant.torrents.infohash import parse_infohash
from infoant.work import Item, NewItem, Outcome, Result, Steps


def hash_item(infohash: str) -> NewItem:
    return NewItem(crawl.LANE, infohash, key=key_of(infohash[:40]))


def fetch_or_redirect(
    item: Item,
    here: Link,
    redirected_from: Sequence[str],
    get: Callable[..., Steps[Document | Result]],
    item_for: Callable[[Link, list[str]], NewItem | None],
) -> Steps[Document | Result]:
    """`item_for` gets the target and the addresses that led to it, and gives None out of scope."""

    def is_same_address(url: str) -> bool:
        return (link := read_link(url)) is not None and link.key == here.key

    try:
        return (yield from get(item, here.url, follows=is_same_address))
    except Redirected as redirect:
        url, chain = redirect.url, [*redirected_from, here.canonical]
    if infohash := parse_infohash(url):
        return Result(item, None, follow=[hash_item(infohash)])
    if not (link := read_link(url)):
        return Result(item, Outcome.NOT_FOUND, "it redirects to no usable address")
    if link.canonical in chain or len(chain) > MAX_REDIRECTS:
        reason = f"it redirects in a loop, or over {MAX_REDIRECTS} times"
        return Result(item, Outcome.NOT_FOUND, reason)
    if target := item_for(link, chain):
        return Result(item, None, follow=[target])
    return Result(item, Outcome.SKIPPED, "it redirects out of the crawl's scope")

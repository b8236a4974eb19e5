"""Fetches a crawl's link, and handles its redirects.

A redirect's target becomes a new item, so that it goes through the same robots.txt, scope and
duplicate checks as any other link.

After a cookie is set, the target is fetched at once instead: a new item might go to another worker,
which lacks the cookie, and the target is often the very page that redirected.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from infoant.core.steps import Later, Steps
from infoant.jobs.work import Item, NewItem, Outcome, Result
from infoant.net.errors import Redirected
from infoant.net.fetcher import MAX_REDIRECTS, Document
from infoant.sites.links import Link, key_of, read_link
from infoant.torrents import crawl
from infoant.torrents.infohash import parse_infohash


@dataclass(slots=True)
class Moved(Result):
    """The result for a page that redirects to `target`, whether or not that is followed."""

    target: Link | None = None
    is_permanent: bool = False


def hash_item(infohash: str) -> NewItem:
    """Returns the item that looks up a hash.

    It waits for the job's other items, so that no cache or peer hears of a private torrent whose
    file is linked too.
    """
    return NewItem(crawl.LANE, infohash, key=key_of(infohash[:40]), last=True)


def fetch_or_redirect(
    item: Item,
    here: Link,
    redirected_from: Sequence[str],
    get: Callable[..., Steps[Document | Result]],
    item_for: Callable[[Link, list[str]], NewItem | None],
    followed: dict[bytes, Future[bool]] | None = None,
    conditions: Sequence[str] = (),
) -> Steps[Document | Result]:
    """Returns the document at `here`, or else the item's result, such as a redirect's new item.

    `item_for` gets a target and the addresses that led to it, and returns None if it is out of
    scope.

    `followed` tells, by key, whether a target that was fetched at once gave a page. With it, the
    many links that lead to one page, such as a login, fetch that page only once.
    """
    link = here
    chain = list(redirected_from)
    cookies = None
    gave_page: Future[bool] | None = None
    while True:
        answer = None
        try:
            answer = yield from get(
                item,
                link.url,
                follows=partial(_is_same_address, link),
                conditions=() if cookies else conditions,
                cookies=cookies,
            )
            return answer
        except Redirected as redirect:
            url = redirect.url
            cookies = redirect.cookies
            is_permanent = redirect.is_permanent
            chain = [*chain, link.canonical]
        finally:
            if gave_page:
                gave_page.set_result(isinstance(answer, Document) and bool(answer.body))
        infohash = parse_infohash(url)
        if infohash:
            return Result(item, None, follow=[hash_item(infohash)])
        target = read_link(url)
        moved = redirected(item, target, chain, item_for, may_return=bool(cookies))
        moved.is_permanent = is_permanent
        if not (cookies and target and moved.follow):
            return moved
        link = target
        gave_page = Future()
        first = gave_page if followed is None else followed.setdefault(link.key, gave_page)
        if first is not gave_page:  # Another item is fetching this target, or has done so.
            yield Later(until=first)
            if first.result():
                moved.follow = ()
                return moved


def redirected(
    item: Item,
    target: Link | None,
    chain: list[str],
    item_for: Callable[[Link, list[str]], NewItem | None],
    *,
    may_return: bool = False,
) -> Moved:
    """Returns the result that replaces `item` with its redirect's target, or says why not.

    `chain` has the addresses that led to the target. With `may_return`, the target may be one of
    them, as when a page sets a cookie and redirects to itself.
    """
    if not target:
        return Moved(item, Outcome.NOT_FOUND, "it redirects to no usable address")
    if (target.canonical in chain and not may_return) or len(chain) > MAX_REDIRECTS:
        reason = f"it redirects in a loop, or over {MAX_REDIRECTS} times"
        return Moved(item, Outcome.NOT_FOUND, reason)
    new = item_for(target, chain)
    if not new:
        return Moved(item, Outcome.SKIPPED, "it redirects out of the crawl's scope", target=target)
    return Moved(item, None, follow=[new], target=target)


def _is_same_address(here: Link, url: str) -> bool:
    link = read_link(url)
    return link is not None and link.key == here.key

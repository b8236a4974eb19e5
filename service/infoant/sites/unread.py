"""The results for a crawl's pages that give nothing to read, and which of those are failures."""

from typing import Any

from infoant.jobs.work import Item, Outcome, Result
from infoant.net.fetcher import Document
from infoant.profiles.page import MAX_PAGE_BYTES, media_type
from infoant.sites.fetcher import Gone
from infoant.sites.items import PagePayload
from infoant.sites.links import LIKELY_DOWNLOAD
from infoant.sites.memory import Remembered
from infoant.sites.sniffing import Content


def result_if_unread(
    item: Item[PagePayload, Any], document: Document, content: Content, old: Remembered
) -> Result | None:
    """Returns the result for a document that the crawl does not read, or None."""
    is_listing = item.payload.is_listing
    kind = media_type(document.content_type)
    if content is Content.OTHER or (content is Content.ADDRESSES and not is_listing):
        if is_listing or old.live:
            return Result(item, Outcome.PARSE_ERROR, f"the answer is {kind}, which is not read")
        return Result(item, Outcome.SKIPPED, f"{kind} is not read")
    if not document.body.strip() and (is_listing or old.state.page_links.pages):
        return Result(item, Outcome.PARSE_ERROR, "the answer is empty")
    if content in (Content.PAGE, Content.FEED) and len(document.body) > MAX_PAGE_BYTES:
        reason = f"the answer is larger than {MAX_PAGE_BYTES // 2**20} MiB"
        return as_failure_if_needed(Result(item, Outcome.NOT_FOUND, reason), old)
    return None


def is_unread_file(result: Result) -> bool:
    """Returns whether a link like download.php?id=7 has led to no torrent, as without a login."""
    return bool(
        LIKELY_DOWNLOAD.search(result.item.text)
        and not isinstance(result, Gone)
        and all(new.page for new in result.follow)
    )


def as_failure_if_needed(result: Result, old: Remembered) -> Result:
    """Makes a page that gave no answer leave the crawl incomplete, unless it is a mere link."""
    is_listing = result.item.payload.is_listing
    result.is_needed = is_listing or bool(old.live)
    if is_listing and result.outcome == Outcome.SKIPPED:  # as when robots.txt forbids it
        result.outcome = Outcome.NOT_FOUND
    return result

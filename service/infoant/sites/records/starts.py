"""Remembers from which start addresses each page with records was found.

By this, a crawl knows which records are its own to ask for when it no longer reaches them.
"""

from collections.abc import Collection

from sqlalchemy import Connection, delete, select

from infoant.catalogue.tables import page_start
from infoant.core.sql.bulk import insert_rows, rows_among
from infoant.sites.records.keys import hash_of

_UNKNOWN = "@"
_ROWS = select(page_start.c.page_hash, page_start.c.start)
_DELETE = delete(page_start)
_DELETE_UNKNOWN = _DELETE.where(page_start.c.start.startswith(_UNKNOWN))


def start_of(url: str) -> str:
    """Returns the name under which a start address is stored. The address may hold a key."""
    return hash_of(url)[:16]


def unknown_start(site: str) -> str:
    """Returns what stands for the start of a site's pages that were stored without one."""
    return _UNKNOWN + hash_of(site.removeprefix("www."))[:15]


def is_unknown(start: str) -> bool:
    return start.startswith(_UNKNOWN)


def note_starts(connection: Connection, found: Collection[tuple[str, str]]) -> None:
    """Stores pairs of a page's hash and a start. A known start replaces an unknown one."""
    pages = {page for page, _ in found}
    stored = set(map(tuple, rows_among(connection, _ROWS, page_start.c.page_hash, pages)))
    with_known = {page for page, start in (*stored, *found) if not is_unknown(start)}
    outdated = {page for page, start in stored if is_unknown(start) and page in with_known}
    rows_among(connection, _DELETE_UNKNOWN, page_start.c.page_hash, outdated)
    new = {(page, start) for page, start in found if not (is_unknown(start) and page in with_known)}
    insert_rows(connection, page_start, ("page_hash", "start"), sorted(new - stored))


def pages_from(connection: Connection, starts: Collection[str]) -> dict[str, str]:
    """Returns the hashes of the pages that were found from these starts, each with one of them."""
    return dict(map(tuple, rows_among(connection, _ROWS, page_start.c.start, starts)))


def forget_pages(connection: Connection, page_hashes: Collection[str]) -> None:
    rows_among(connection, _DELETE, page_start.c.page_hash, page_hashes)

"""What earlier crawls learnt at each address, stored as compressed JSON."""

import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from infoant.catalogue.tables import page_state, utc_now
from infoant.core.sql.bulk import rows_among
from infoant.sites.page_links import PageLinks

# States expire, since the addresses of pages that no longer exist would pile up.
KEEP_FOR = timedelta(days=180)
_MAX_BYTES = 4 * 2**20  # This is well within MySQL's limit for a packet.
_STATES = select(page_state.c.url_hash, page_state.c.state)
_DELETE = delete(page_state)
_INSERT = insert(page_state)


class PageKind(StrEnum):
    """What an address gave. The values are stored."""

    UNKNOWN = ""  # It was stored in catalogue format 0008, and is not relied on.
    PAGE = "page"
    CLOSED_PAGE = "closed page"  # HTML that ends with </html> or </body>, which are optional
    FEED = "feed"
    SITEMAP = "sitemap"
    TORRENT = "torrent"
    REDIRECT = "redirect"
    GONE = "gone"


class PageState(NamedTuple):
    """What a crawl learnt at one address. It is stored as a list, so keep the fields' order."""

    conditions: Sequence[str] = ()  # Header lines for a conditional request.
    lastmod: str = ""  # As its sitemap gave it, if that period had ended when the page was read.
    profile: str = ""  # The digest of the profile that read it.
    records_hash: str = ""  # the `page_hash` of its records
    records_url: str = ""  # Only format 0008 has filled it, with the records' address.
    infohash: str = ""  # Set if the address gave a torrent.
    has_masked_links: bool = False
    page_links: PageLinks = PageLinks()
    kind: str = PageKind.UNKNOWN
    records: int = 0  # how many it gave
    heading: str = ""  # a digest of its title
    moved_to: str = ""  # for a redirect, the hash of its target
    error_words: Sequence[str] = ()  # those that it has even when it works; see faults.py

    def packed(self) -> bytes | None:
        """Returns the stored form, or None if that is too large to keep."""
        links = self.page_links._replace(listed=dict(self.page_links.listed))
        text = json.dumps(self._replace(page_links=links), separators=(",", ":"))
        packed = zlib.compress(text.encode(), 1)
        return packed if len(packed) <= _MAX_BYTES else None

    @classmethod
    def unpacked(cls, packed: bytes) -> "PageState":
        state = cls(*json.loads(zlib.decompress(packed)))
        return state._replace(page_links=PageLinks(*state.page_links))


def read_states(connection: Connection, url_hashes: Collection[str]) -> dict[str, PageState]:
    """Returns the states of those addresses that have one."""
    rows = rows_among(connection, _STATES, page_state.c.url_hash, url_hashes)
    return {url_hash: PageState.unpacked(packed) for url_hash, packed in rows}


def write_states(connection: Connection, states: Mapping[str, PageState]) -> None:
    """Replaces the states of these addresses. One that is too large only deletes the old one."""
    rows_among(connection, _DELETE, page_state.c.url_hash, states)
    now = utc_now()
    packed = {key: states[key].packed() for key in sorted(states)}
    rows = [
        {"url_hash": key, "state": state, "read_at": now} for key, state in packed.items() if state
    ]
    if rows:
        connection.execute(_INSERT, rows)


def prune_states(connection: Connection) -> None:
    """Deletes the states that are older than KEEP_FOR."""
    connection.execute(delete(page_state).where(page_state.c.read_at < utc_now() - KEEP_FOR))

"""Reads sitemaps and their indexes, as sitemaps.org describes them."""

import io
import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from lxml import etree
from w3lib.encoding import read_bom

from infoant.profiles.page import with_escaped_ampersands
from infoant.sites.page_links import PageLinks

# Twice the protocol's limit. It is just over what a job takes, so that a cut is reported.
MAX_ADDRESSES = 100_001

_MAX_LASTMOD = 40
# The periods that a lastmod may name, by its form. A year or a month is given its longest.
_PERIODS = {
    r"\d{4}": ("-01-01", timedelta(days=366)),
    r"\d{4}-\d\d": ("-01", timedelta(days=31)),
    r"\d{4}-\d\d-\d\d(?:[T ]00:00:00(?:\.0+)?\S*)?": ("", timedelta(days=1)),
    r".{11}\d\d:\d\d(?!:).*": ("", timedelta(minutes=1)),
    r".{11}\d\d:\d\d:.*": ("", timedelta(seconds=1)),
}
_LATEST_ZONE = timedelta(hours=12)


def read_sitemap(body: bytes) -> PageLinks:
    """Returns the pages of a sitemap, or the sitemaps of an index.

    It parses as a stream, to save memory. What comes before an error in the XML is kept.
    """
    listed: dict[str, str] = {}
    sitemaps: list[str] = []
    # A byte order mark overrides the XML declaration. Without one, lxml finds the encoding.
    body, encoding = _without_bom(body)
    is_utf_16 = b"\0" in body[:4]  # Escaping works on bytes, and would damage UTF-16.
    if not is_utf_16:
        body = with_escaped_ampersands(body.lstrip())
    entries = etree.iterparse(
        io.BytesIO(body),
        tag=("{*}url", "{*}sitemap"),
        encoding=encoding,
        recover=True,
        resolve_entities=False,
    )
    with suppress(etree.XMLSyntaxError):
        for _, entry in entries:
            address = entry.findtext("{*}loc", "").strip()
            if address:
                if str(entry.tag).endswith("sitemap"):
                    sitemaps.append(address)
                else:
                    listed[address] = entry.findtext("{*}lastmod", "").strip()[:_MAX_LASTMOD]
            if len(listed) + len(sitemaps) >= MAX_ADDRESSES:
                break
            parent = entry.getparent()
            if parent is not None and parent.getparent() is None:
                entry.clear()
                del parent[: parent.index(entry)]
    return PageLinks(listed=listed, sitemaps=sitemaps)


def read_address_list(body: bytes) -> PageLinks:
    """Returns the pages of a plain-text sitemap, which has one address on each line."""
    body, _ = _without_bom(body)
    lines = body.decode(errors="replace").split(maxsplit=MAX_ADDRESSES)[:MAX_ADDRESSES]
    return PageLinks(listed=dict.fromkeys(lines, ""))


def has_ended(lastmod: str) -> bool:
    """Returns whether the period that a lastmod names is over, in whatever zone it may mean.

    Until then, the page can change again under the same lastmod.
    """
    for form, (padding, length) in _PERIODS.items():
        if re.fullmatch(form, lastmod):
            with suppress(ValueError, OverflowError):
                start = datetime.fromisoformat(lastmod + padding)
                start = start if start.tzinfo else start.replace(tzinfo=UTC) + _LATEST_ZONE
                return (start + length).timestamp() <= time.time()
    return False


def _without_bom(body: bytes) -> tuple[bytes, str | None]:
    """Returns a body that has a byte order mark as plain UTF-8, and the encoding if it is known."""
    encoding, bom = read_bom(body)
    if not (encoding and bom):
        return body, None
    return body.removeprefix(bom).decode(encoding, "replace").encode(), "utf-8"

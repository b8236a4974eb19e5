"""The keys of page records. Catalogues hold them, so a change here needs a backfill."""

import hashlib
import re
from itertools import product
from urllib.parse import urlsplit

from infoant.core.masking.addresses import MASK

_SESSION_IN_PATH = re.compile(
    r";(?:jsessionid|phpsessid|sid)=[^/;]*|/\(S\([a-z0-9]+\)\)", re.IGNORECASE
)
_TRACKING = re.compile(
    r"(?:utm_\w+|[gdy]clid|[gw]braid|fbclid|msclkid|mc_[ce]id|_ga|_gl|gad_source|igshid|srsltid"
    r"|jsessionid|phpsessid|aspsessionid\w*|oscsid|zenid|cfid|cftoken)="
    # Under these names, a short value may be the page's own id.
    rf"|(?:session_?id|sessid|session|sid)=(?:[\w-]{{16}}|{re.escape(MASK)})"
    r"|s=[0-9a-f]{32}$",  # as in vBulletin and Invision
    re.IGNORECASE,
)


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def is_masked(url: str) -> bool:
    """Returns whether a secret was taken out of a stored address.

    Such an address cannot be fetched, and may stand for several pages.
    """
    return MASK in url


def without_tracking(url: str) -> str:
    """Returns the address without session ids and tracking parameters."""
    path, _, query = url.partition("?")
    kept = "&".join(each for each in query.split("&") if not _TRACKING.match(each))
    return _SESSION_IN_PATH.sub("", path) + (f"?{kept}" if kept else "")


def plain_address(url: str) -> str:
    """Returns the address without the parts that seldom make it a different page.

    Those are the scheme, "www.", a trailing slash, and session and tracking parameters.
    """
    parts = urlsplit(without_tracking(url))
    query = f"?{parts.query}" if parts.query else ""
    return f"{parts.netloc.removeprefix('www.')}{parts.path.rstrip('/')}{query}"


def are_alike(url: str, other: str) -> bool:
    """Returns whether two addresses have the same plain address."""
    return plain_address(url) == plain_address(other)


def usual_spellings(url: str) -> list[str]:
    """Returns the address with either scheme, and with and without "www." and a trailing slash."""
    path, mark, query = plain_address(url).partition("?")
    forms = product(("http://", "https://"), ("", "www."), ("", "/"))
    return [f"{scheme}{www}{path}{slash}{mark}{query}" for scheme, www, slash in forms]


def plain_hash(url: str) -> str:
    return hash_of(plain_address(url))


def plain_hash_to_store(url: str) -> str | None:
    """Returns a page record's `plain_hash`, or None if `usual_spellings` will find the record.

    That column's index is written in random order, so each value costs a page of disk writes.
    """
    return None if url in usual_spellings(url) else plain_hash(url)


def site_of(url: str) -> str:
    """Returns an address's host, without "www."."""
    return urlsplit(url).netloc.removeprefix("www.")

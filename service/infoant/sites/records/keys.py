"""The keys of page records. Catalogues hold them, so a change here needs a backfill."""

import hashlib
import re
from urllib.parse import urlsplit

from infoant.core.masking.addresses import MASK

_SESSION_IN_PATH = re.compile(r";(?:jsessionid|phpsessid|sid)=[^/;]*", re.IGNORECASE)
_TRACKING = re.compile(
    r"(?:utm_\w+|gclid|fbclid|msclkid|mc_[ce]id|jsessionid|phpsessid)="
    r"|(?:sessionid|sid)=[0-9a-z]{24}",  # A shorter value may be the page's own id.
    re.IGNORECASE,
)


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def is_masked(url: str) -> bool:
    """Returns whether a secret was taken out of a stored address.

    Such an address cannot be fetched, and may stand for several pages.
    """
    return MASK in url


def plain_address(url: str) -> str:
    """Returns the address without the parts that seldom make it a different page.

    Those are the scheme, "www.", a trailing slash, and session and tracking parameters.
    """
    parts = urlsplit(url)
    query = "&".join(each for each in parts.query.split("&") if not _TRACKING.match(each))
    path = _SESSION_IN_PATH.sub("", parts.path).rstrip("/")
    return f"{parts.netloc.removeprefix('www.')}{path}{'?' if query else ''}{query}"

"""Finds the hashes in a piece of text, and what was meant as one."""

import base64
import re

from infoant.torrents.hashfiles.near_misses import NearMiss, near_misses
from infoant.torrents.infohash import parse_infohash

_HEX = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_MAGNET = re.compile(rf"""magnet:\?(?:(?!magnet:\?|[ ,;]{_HEX})[^\t"<>])*""", re.IGNORECASE)
# In order of certainty. A text gives all that the first pattern to match finds in it.
_PATTERNS = [
    re.compile(rf"""(?:hash|btih)["']?\s?[\[=:(]\s?["']?({_HEX})(?![0-9a-z])""", re.IGNORECASE),
    re.compile(rf"(?<![0-9a-z])(?:0?x)?({_HEX})(?![0-9a-z])", re.IGNORECASE),
    # Words and MD5 sums may look like base32, so it must be in one case, and not all hex.
    re.compile(r"(?<![0-9A-Za-z])(?![0-9A-Fa-f]{32})(?:[A-Z2-7]{32}|[a-z2-7]{32})(?![0-9A-Za-z])"),
]
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{27}=")
_ADDRESS = re.compile(r"(?:https?|ftp|udp)?://[^\s,;]+")
_TOPIC = re.compile(r"\bxt=[\w:%]*", re.IGNORECASE)
_KEY = re.compile(r"(?:key|token|secret|sig|auth|pass)\w*\s?[=:]\s?\w+", re.IGNORECASE)


def hashes_in(text: str) -> list[str]:
    """Returns the distinct hashes in a text: those of its magnet links, and then the bare ones."""
    linked = _parsed(_MAGNET.findall(text))
    text = _MAGNET.sub(" ", text)  # a tracker's passkey is no hash
    bare = next(filter(None, (_parsed(pattern.findall(text)) for pattern in _PATTERNS)), [])
    return list(dict.fromkeys(linked + bare))


def hashes_in_cell(cell: str) -> list[str]:
    """Returns the hashes in a column or under a key of their own, where base64 is surely one."""
    cell = cell.strip()
    if len(cell) == 40 and (infohash := parse_infohash(cell)):
        return [infohash]
    return [base64.urlsafe_b64decode(cell).hex()] if _BASE64.fullmatch(cell) else hashes_in(cell)


def without_links(text: str) -> str:
    """Returns a text without its magnet links and addresses, which may hold passkeys."""
    return _ADDRESS.sub(" ", _MAGNET.sub(" ", text))


def without_secrets(text: str) -> str:
    """Returns a text on one line, without its links and without what is named as a key."""
    return " ".join(_KEY.sub(" ", without_links(text)).split())


def near_misses_in(text: str, *, beside_hashes: bool) -> list[NearMiss]:
    """Returns a text's near misses.

    Of a link only the topic is quoted, since the rest may hold a passkey.
    """
    broken = [link for link in _MAGNET.findall(text) if not parse_infohash(link)]
    cause = "a magnet link without a whole hash"
    in_links = [NearMiss("magnet:?" + "".join(_TOPIC.findall(link)[:1]), cause) for link in broken]
    return in_links + near_misses(_KEY.sub(" ", without_links(text)), beside_hashes=beside_hashes)


def miss_in_cell(cell: str) -> NearMiss | None:
    """Returns what is wrong with a cell that should hold a hash, unless it is empty."""
    misses = near_misses_in(cell, beside_hashes=False)
    text = without_secrets(cell)
    return misses[0] if misses else NearMiss(text, "no hash where one should be") if text else None


def _parsed(texts: list[str]) -> list[str]:
    return [infohash for text in texts if (infohash := parse_infohash(text))]

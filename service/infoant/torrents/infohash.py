"""Reads infohashes in the forms that people write them. The result is lower-case hex."""

import base64
import re
from collections.abc import Iterable, Iterator
from itertools import islice, product
from urllib.parse import quote, unquote

from infoant.core.text import shorten

MAX_BATCH = 100_000

# A word, or a magnet link whose name has raw spaces: it runs on to the next hash or line.
_WORD = re.compile(
    r"magnet:\?\S*?\bdn=\S*+(?: ++(?!magnet:|[0-9a-z]{32})\S++)*+|[^\s\ufeff]+", re.IGNORECASE
)
_HEX = re.compile(r"[0-9a-fA-F]{40}(?:[0-9a-fA-F]{24})?")
_BASE32 = re.compile(r"[a-zA-Z2-7]{32}")
_TOPIC = re.compile(r"(?:^|[&;])xt(?:\.\d+)?=([^&;]*)", re.IGNORECASE | re.ASCII)
_TOPIC_V1 = re.compile(r"urn:btih:([a-z0-9]+)", re.IGNORECASE | re.ASCII)
_TOPIC_V2 = re.compile(r"urn:btmh:1220([0-9a-f]{64})\b", re.IGNORECASE | re.ASCII)
_TRACKER_PART = re.compile(r"(&|\btr(\.\d+)?=|(?<=://)).*", re.IGNORECASE | re.DOTALL)


def parse_infohash(text: str) -> str | None:
    """Returns 40 or 64 hex digits from hex, base32 or a magnet link, or None for other text."""
    if _HEX.fullmatch(text):
        return text.lower()
    if _BASE32.fullmatch(text):
        return base64.b32decode(text.upper()).hex()
    if text[:8].lower() == "magnet:?":
        # It is split first, since another parameter may hold an escaped link of its own.
        query = text[8:] if "=" in text else unquote(text[8:])
        topics = list(map(unquote, _TOPIC.findall(query)))
        for pattern, topic in product((_TOPIC_V1, _TOPIC_V2), topics):
            match = pattern.match(topic)
            if match and (infohash := parse_infohash(match[1])):
                return infohash
    return None


def batch_items(texts: Iterable[str]) -> list[str]:
    """Returns a batch's distinct items, in order.

    What is not a hash stays, to be reported as invalid. It stops reading once the batch is surely
    larger than MAX_BATCH.
    """
    items: dict[str, None] = {}
    for word in _words(texts):
        items[parse_infohash(word) or _reportable(word)] = None
        if len(items) > 2 * MAX_BATCH:
            break
    for item in [item for item in items if len(item) == 64 and _HEX.fullmatch(item)]:
        items.pop(item[:40], None)  # A v2 hash and its first 40 digits name the same torrent.
    return list(items)


def batch_summary(texts: Iterable[str]) -> str:
    """Returns a batch's number of words and its first few items, for the log."""
    words = _words(texts)
    first = [parse_infohash(word) or _reportable(word) for word in islice(words, 3)]
    rest = sum(1 for _ in islice(words, 2 * MAX_BATCH))
    return f"{len(first) + rest} [{', '.join(first)}{', ...' if rest else ''}]"


def _words(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        if text.isalnum():
            yield text
        else:
            yield from (match[0] for match in _WORD.finditer(text))


def _reportable(word: str) -> str:
    """Returns enough of a word to recognise it by.

    Tracker addresses are cut off, since they hold passkeys.
    """
    return shorten(_TRACKER_PART.sub("…", word, count=1), 200)


def magnet_link(
    infohash: str, infohash_v2: str | None, name: str, trackers: Iterable[str] = ()
) -> str:
    """Returns a torrent's magnet link, with both of its hashes if it is a hybrid."""
    topics = []
    if not (infohash_v2 and infohash_v2.startswith(infohash)):
        topics.append(f"xt=urn:btih:{infohash}")
    if infohash_v2:
        topics.append(f"xt=urn:btmh:1220{infohash_v2}")
    others = [f"dn={quote(name, safe='')}", *(f"tr={quote(each, safe='')}" for each in trackers)]
    return f"magnet:?{'&'.join([*topics, *others])}"

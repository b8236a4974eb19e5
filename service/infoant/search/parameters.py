"""Reads a search's values as people type them. Each raises BadParameter, by the WSDL's name."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from infoant.core.errors import BadParameter
from infoant.search.episodes import as_resolution
from infoant.search.query import Query
from infoant.search.spelling import spell

MAX_WORDS = 200

_SIZE = re.compile(r"(\d{1,19}(?:\.\d{0,9})?|\.\d{1,9})\s*(?:([kmgtp])i?)?b?")
_AROUND_A_HASH = re.compile(r"^\W{0,9}(?:urn:btih:)?|(?:\.torrent)?\W{0,9}$", re.IGNORECASE)
_LARGEST = 2**63 - 1


def query(text: str) -> Query | None:
    """None if it can match nothing."""
    if text.lower().startswith("magnet:?"):
        return None
    if len(spell(" ".join(text.split())).replace("|", "").split()) > MAX_WORDS:
        raise BadParameter("query", f"has more than {MAX_WORDS} words")
    return Query.parse(text)


def size(parameter: str, text: str) -> int | None:
    if not (text := text.strip().lower()):
        return None
    if not (match := _SIZE.fullmatch(text)):
        raise BadParameter(parameter, "is not a size like 1500, 700M or 4.7GB")
    return min(int(Decimal(match[1]) * 1024 ** " kmgtp".index(match[2] or " ")), _LARGEST)


def number(parameter: str, text: str) -> int | None:
    """A season or an episode may have its letter before it."""
    if not (text := text.strip().lower()):
        return None
    if not (match := re.fullmatch(rf"{parameter[0]}?(\d{{1,4}})", text)):
        raise BadParameter(parameter, "is not a whole number from 0 to 9999")
    return int(match[1])


def resolution(text: str) -> int | None:
    if not (text := text.strip()):
        return None
    if not (lines := as_resolution(f"{text}p" if text.isdigit() else text)):
        raise BadParameter("resolution", "is not one like 1080, 720p or 4k")
    return lines


def moment(parameter: str, text: str, *, end: bool) -> datetime | None:
    """A date or time, in UTC. With `end`, the first moment after it."""
    if not (text := text.strip()):
        return None
    try:
        when = datetime.fromisoformat(text)
        if when.tzinfo:
            when = when.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise BadParameter(
            parameter, "is not a date like 2024-05-31 or 2024-05-31T18:00Z"
        ) from None
    length = timedelta(days=1) if len(text) <= len(str(date.max)) else timedelta(milliseconds=1)
    return min(when, datetime.max - 2 * length) + length if end else when

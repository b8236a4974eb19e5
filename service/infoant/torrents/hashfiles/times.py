"""Reads one time, as logs, databases and spreadsheets write it."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

DAY_FIRST = "day first"
MONTH_FIRST = "month first"

# A time before BitTorrent existed comes from a clock that was not set, or stands for "unknown".
_EARLIEST = datetime(2001, 1, 1, tzinfo=UTC)
_UNIX_TIME = re.compile(r"(\d{9,10}|0|-1)(?:\.\d+)?|(1\d{9})(?:\d{3}){1,3}")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_YEAR_FIRST = re.compile(r"(\d{4})\.(\d\d?)\.(\d\d?)\b")
_COLON_AFTER_THE_YEAR = re.compile(r"(?<=/\d{4}):")  # as in a web server's log
_WHOLE_DATE = re.compile(r"(?=.*\d{4})(?:\d{8}|(?:[\W_]*+(?:\d++|[^\W\d_]++)){3})")
_LONGEST = 60


class UnknownOrder(ValueError):
    """A date such as 01/02/2021 could have its day or its month first."""


def parse_time(text: str, *, is_local: bool, order: str = "") -> int | None:
    """Returns a time in Unix seconds, or None for one that stands for "unknown".

    A time without a zone is UTC, unless it `is_local`. `order` is that of dates such as 01/02/2021.
    Raises ValueError, whose message can follow the text.
    """
    text = text.strip()
    unix = _UNIX_TIME.fullmatch(text)
    moment = datetime.fromtimestamp(max(int(unix[1] or unix[2]), 0), UTC) if unix else None
    moment = moment or _parse(text, order)
    if moment.year < _EARLIEST.year:
        return None
    return int((moment if moment.tzinfo or is_local else moment.replace(tzinfo=UTC)).timestamp())


def order_shown_by(text: str) -> str:
    """Returns the order that a date such as 14/03/2021 must have, or "" if it shows none."""
    match = _YEAR_LAST.match(text.strip())
    if not match:
        return ""
    if int(match[3]) > 12 >= int(match[1]):
        return MONTH_FIRST
    return DAY_FIRST if int(match[1]) > 12 or match[2] == "." else ""


def _parse(text: str, order: str) -> datetime:
    with suppress(ValueError):
        if not text.isdigit():
            return datetime.fromisoformat(text)
    text = _COLON_AFTER_THE_YEAR.sub(" ", _with_year_first(text, order))
    with suppress(ValueError, OverflowError):
        if len(text) <= _LONGEST and _WHOLE_DATE.match(text):
            return parser.parse(text, yearfirst=True, tzinfos=_zone)
    raise ValueError("is not a time")


def _with_year_first(text: str, order: str) -> str:
    """Rewrites a date in digits as year-month-day, so that the parser has nothing to guess."""
    match = _YEAR_LAST.match(text)
    if not match:
        return _YEAR_FIRST.sub(r"\1-\2-\3", text)
    first, _, second, year = match.groups()
    order = order or order_shown_by(text)
    if not order and int(first) != int(second):
        raise UnknownOrder("could have its day or its month first, and no other row shows which")
    day, month = (first, second) if order == DAY_FIRST else (second, first)
    if int(month) > 12:
        raise ValueError(f"is not a date with the {order}, as the others are")
    return f"{year if len(year) == 4 else '20' + year}-{month}-{day}{text[match.end() :]}"


def _zone(name: str | None, offset: int | None) -> int | None:
    """Returns a time's offset in seconds. A name such as CST is ambiguous, and is refused."""
    if name and offset is None:
        raise ValueError(name)
    return offset

"""Finds the time and the IP address that a line gives beside its hash."""

import re
import time
from datetime import UTC, datetime
from ipaddress import IPv6Address
from typing import NamedTuple

from infoant.torrents.infohash import parse_infohash

# A time before BitTorrent existed comes from a clock that was not set.
_EARLIEST = datetime(2001, 1, 1, tzinfo=UTC).timestamp()

_MARK = r"""(?:time(?:stamp)?|\bts|date|seen|_at)["']?\s?[#=:\[]\s?["']?"""
_DAY = r"(20\d\d)[-/.](\d\d?)[-/.](\d\d?)"
_CLOCK = (
    r"[T _:](\d\d?):(\d\d)(?::(\d\d))?(?:[.,]\d+)? ?([AaPp][Mm]\b)? ?"
    r"(Z|UTC|[+-]\d\d(?::?\d\d)?(?![\d.]))?"
)
_DAY_AND_CLOCK = re.compile(_DAY + _CLOCK)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Matches 31.05.2024 and 31/May/2024, but not 01/05/2024, where the month may come first.
_DAY_FIRST = re.compile(rf"\b(\d\d?)(?:\.(\d\d?)\.|[-/ ]({'|'.join(_MONTHS)})[-/ ])(20\d\d)\b")
_NUMBER_BESIDE_A_TITLE = re.compile(r'"?\d+"?[,;\t|].*[g-y]{2}', re.IGNORECASE)
# Without a time of day, a date or a number may be anything, so its place must show that it is one.
_BARE_TIME = re.compile(
    rf"""(?:^["\[]?|{_MARK})(?:{_DAY}|(20\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)Z?)?"""
    r"|(1\d{9})(?:\d{3})?)(?![0-9a-z])",
    re.IGNORECASE,
)
_IPV4 = re.compile(r"(?<![\w./@-])\d{1,3}(?:\.\d{1,3}){3}(?![\w-]|\.\d)")
_IPV4_AS_A_FIELD = re.compile(rf"""(?:^|[,;\t|"\[=:#]\s?)({_IPV4.pattern})""")
_IPV6 = re.compile(r"(?<![\w.])[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){2,7}(?![\w:])", re.IGNORECASE)


class Sighting(NamedTuple):
    """One time that a hash was seen: a line of a log, or an announce in the DHT."""

    infohash: str
    time: int | None = None  # Unix seconds
    address: str | None = None  # the IP address of the peer that asked for it

    def __str__(self) -> str:
        """Returns "HASH [TIME] [ADDRESS]", as the SOAP operation `run` takes it."""
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.time)) if self.time else None
        return " ".join(filter(None, (self.infohash, moment, self.address)))

    @classmethod
    def parse(cls, text: str) -> "Sighting":
        """Parses "HASH [TIME] [ADDRESS]". Raises ValueError, whose message quotes none of it."""
        first, *rest = text.split(maxsplit=1)
        infohash = parse_infohash(first)
        if not infohash:
            raise ValueError("does not start with a hash")
        sighting = cls(infohash, *(time_and_address(rest[0]) if rest else ()))
        if rest and not (sighting.time or sighting.address):
            raise ValueError("has neither a time nor an address after its hash")
        return sighting


def time_and_address(text: str, *, in_table: bool = False) -> tuple[int | None, str | None]:
    """Returns a line's first time, in Unix seconds, and its first IP address.

    A time without a zone is UTC.
    """
    try:
        seconds = _time_in(text, in_table)
    except ValueError:  # such as a 13th month
        seconds = 0
    return int(seconds) if seconds >= _EARLIEST else None, _address_in(text)


def _time_in(text: str, in_table: bool) -> float:
    """Returns a line's first time in Unix seconds, or 0.

    Raises ValueError for an impossible date.
    """
    match = _DAY_AND_CLOCK.search(text)
    if not match:
        text = _year_first(text)
        match = _DAY_AND_CLOCK.search(text)
    if match:
        year, month, day, hour, minute, second, half, zone = match.groups("00")
        if half != "00":
            hour = str(int(hour) % 12 + 12 * (half.lower() == "pm"))
        offset = zone if zone[0] in "+-" else "Z"
        moment = f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute}:{second}{offset}"
        return datetime.fromisoformat(moment).timestamp()
    may_start_with_size = in_table or _NUMBER_BESIDE_A_TITLE.match(text)
    if may_start_with_size or not (match := _BARE_TIME.search(text)):
        return 0
    numbers = [int(each) for each in match.groups() if each]
    return datetime(*numbers, tzinfo=UTC).timestamp() if numbers[1:] else numbers[0]  # type: ignore[arg-type, misc]


def _year_first(text: str) -> str:
    """Rewrites the first date like 31.05.2024 or 31/May/2024 as year-month-day."""
    return _DAY_FIRST.sub(
        lambda day: f"{day[4]}-{day[2] or _MONTHS.index(day[3]) + 1}-{day[1]}", text, count=1
    )


def _address_in(text: str) -> str | None:
    match = _IPV4_AS_A_FIELD.search(text)
    if match:  # preferred, as others may be version numbers
        return match[1]
    match = _IPV4.search(text)
    if match:
        return match[0]
    for candidate in _IPV6.findall(text):
        if "::" in candidate or candidate.count(":") == 7:  # a time of day has neither
            try:
                return str(IPv6Address(candidate))
            except ValueError:
                continue
    return None

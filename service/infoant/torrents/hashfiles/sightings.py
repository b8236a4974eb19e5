"""A sighting is one time that a hash was seen: a log's line, or an announce in the DHT."""

import re
import time
from datetime import UTC, datetime
from ipaddress import IPv6Address
from typing import NamedTuple

from infoant.torrents.infohash import parse_infohash

_EARLIEST = datetime(2001, 1, 1, tzinfo=UTC).timestamp()  # before BitTorrent, a clock was not set

_MARK = r"""(?:time(?:stamp)?|\bts|date|seen|_at)["']?\s?[#=:\[]\s?["']?"""
_DAY = r"(20\d\d)[-/.](\d\d?)[-/.](\d\d?)"
_CLOCK = (
    r"[T _:](\d\d?):(\d\d)(?::(\d\d))?(?:[.,]\d+)? ?([AaPp][Mm]\b)? ?"
    r"(Z|UTC|[+-]\d\d(?::?\d\d)?(?![\d.]))?"
)
_DAY_AND_CLOCK = re.compile(_DAY + _CLOCK)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# As 31.05.2024 and 31/May/2024. With slashes and digits alone, the month may come first.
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
    infohash: str
    time: int | None = None  # Unix seconds
    address: str | None = None  # of who asked for it

    def __str__(self) -> str:
        """As `run` takes it."""
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.time)) if self.time else None
        return " ".join(filter(None, (self.infohash, moment, self.address)))

    @classmethod
    def parse(cls, text: str) -> "Sighting":
        """From "HASH [TIME] [ADDRESS]". Raises ValueError, whose message repeats none of it."""
        first, *rest = text.split(maxsplit=1)
        if not (infohash := parse_infohash(first)):
            raise ValueError("does not start with a hash")
        sighting = cls(infohash, *(time_and_address(rest[0]) if rest else ()))
        if rest and not (sighting.time or sighting.address):
            raise ValueError("has neither a time nor an address after its hash")
        return sighting


def time_and_address(text: str, *, in_table: bool = False) -> tuple[int | None, str | None]:
    """The first of each in a line. A time without a zone is UTC."""
    try:
        seconds = _time_in(text, in_table)
    except ValueError:  # such as a 13th month
        seconds = 0
    return int(seconds) if seconds >= _EARLIEST else None, _address_in(text)


def _time_in(text: str, in_table: bool) -> float:
    if match := _DAY_AND_CLOCK.search(text) or _DAY_AND_CLOCK.search(text := _year_first(text)):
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
    return _DAY_FIRST.sub(
        lambda day: f"{day[4]}-{day[2] or _MONTHS.index(day[3]) + 1}-{day[1]}", text, count=1
    )


def _address_in(text: str) -> str | None:
    if match := _IPV4_AS_A_FIELD.search(text):  # before one that may be a version in a title
        return match[1]
    if match := _IPV4.search(text):
        return match[0]
    for candidate in _IPV6.findall(text):
        if "::" in candidate or candidate.count(":") == 7:  # a time of day has neither
            try:
                return str(IPv6Address(candidate))
            except ValueError:
                continue
    return None

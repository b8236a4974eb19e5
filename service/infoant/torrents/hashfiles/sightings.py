"""Finds the time and the IP address that a line gives beside its hash."""

import re
import time
from ipaddress import IPv6Address
from typing import NamedTuple

from infoant.torrents.hashfiles.times import parse_time
from infoant.torrents.infohash import parse_infohash

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# Not 01/05/2024, where the month may come first.
_DAY = rf"(?:20\d\d[-/.](?:\d\d?|{_MONTH})[-/.]\d\d?|\d\d?(?:\.\d\d?\.|[-/ ]{_MONTH}[-/ ])20\d\d)"
_CLOCK = (
    r"[T _:]\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M\b)?"
    r"(?: ?(?:Z\b|UTC|[+-]\d\d(?::?\d\d)?(?![\d.])))?"
)
_IN_DIGITS = r"20\d{6}(?:T?\d{6}Z?)?|1\d{9}(?:\d{3}|\.\d+)?"
_TIME = rf"({_DAY}(?:{_CLOCK})?|{_IN_DIGITS})(?![0-9a-z])"
_MARK = r"""(?:\b(?:time|timestamp|ts|date|seen)|_(?:at|time|date|seen))["']?\s?[#=:\[]\s?["']?"""
_MARKED = re.compile(rf"(?:{_MARK}|\[(?=\d\d/{_MONTH}/20\d\d:)){_TIME}", re.IGNORECASE)
_LEADING = re.compile(rf"""["\[]?{_TIME}""", re.IGNORECASE)
# A line that has only a hash, a time and perhaps an IP address has no title to mistake for a time.
_ANY_ADDRESS = r"(?:[,;\t| ]+[\d.:a-f\[\]]{7,47})?"
_AFTER_A_HASH = re.compile(
    rf"\w{{32,66}}{_ANY_ADDRESS}[,;\t| ]+({_DAY}{_CLOCK}){_ANY_ADDRESS}", re.IGNORECASE
)
# Such a number may be a size.
_NUMBER_BESIDE_A_TITLE = re.compile(r'"?\d+"?[,;\t|].*[g-y]{2}', re.IGNORECASE)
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
        after = "".join(rest)
        sighting = cls(infohash, time_in_line(after, is_local=False), address_in(after))
        if rest and not (sighting.time or sighting.address):
            raise ValueError("has neither a time nor an address after its hash")
        return sighting


def time_in_line(line: str, *, is_local: bool) -> int | None:
    """Returns the time that a line marks or starts with, in Unix seconds.

    A date anywhere else may be part of a title.
    """
    match = _MARKED.search(line) or _AFTER_A_HASH.fullmatch(line)
    if not (match or _NUMBER_BESIDE_A_TITLE.match(line)):
        match = _LEADING.match(line)
    try:
        return parse_time(match[1].replace("_", " "), is_local=is_local) if match else None
    except ValueError:  # such as a 13th month
        return None


def address_in(text: str) -> str | None:
    """Returns a text's first IP address."""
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

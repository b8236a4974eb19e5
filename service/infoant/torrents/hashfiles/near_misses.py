"""Finds what was meant as a hash in a line of text, but is not one."""

import re
from typing import NamedTuple

from infoant.torrents.infohash import parse_infohash

_WORD = re.compile(r"(?<![0-9a-z])(?:0?x)?([0-9a-z]{24,})", re.IGNORECASE)
_NOT_HEX = re.compile(r"[^0-9a-f]", re.IGNORECASE)
_BASE32 = re.compile(r"(?=.*\d)(?:[A-Z0-9]{30,34}|[a-z0-9]{30,34})")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_JOINED = re.compile(r"[0-9a-f]{40}", re.IGNORECASE)
_SPLIT = re.compile(r"(?<![\w-])(?=[0-9a-f -]{41}(?![\w-]))[0-9a-f]+[ -][0-9a-f]+\b", re.IGNORECASE)
# Text is read as Latin-1, in which an invisible character of UTF-8 is two or three of these.
_BROKEN = re.compile(r"([0-9a-f]{1,39})[\x80-\xff]{1,3}([0-9a-f]{1,39})(?![0-9a-z])", re.IGNORECASE)
_LOOKALIKES = str.maketrans("OoIl", "0011")
_FRAGMENT = re.compile(r"(?=.*[a-f])(?=.*\d)[0-9a-f]{8,23}", re.IGNORECASE)
_NEAR_LENGTHS = set(range(26, 69)) - {32, 56}  # 32 and 56 digits are MD5 and SHA-224 sums


class NearMiss(NamedTuple):
    """A word that is nearly a hash, and what is wrong with it."""

    text: str
    cause: str


def near_misses(text: str, *, beside_hashes: bool) -> list[NearMiss]:
    """Returns the near misses in a line.

    If the line also has a valid hash, a word must be very like one, or every checksum would count.
    """
    misses = []
    if beside_hashes and not text.isascii():
        for match in _BROKEN.finditer(text):
            if len(match[1] + match[2]) == 40:
                shown = f"{match[1]}?{match[2]}"
                misses.append(NearMiss(shown, "a hash with another character in it"))
                text = text.replace(match[0], " ")  # so that its halves are not reported again
    misses += [
        NearMiss(word, cause)
        for word in _WORD.findall(text)
        if (cause := _cause(word, beside_hashes))
    ]
    word = text.strip()
    if len(word) < 24 and _FRAGMENT.fullmatch(word):  # a short piece, alone on its line
        misses.append(NearMiss(word, f"{len(word)} hex digits, where a hash has 40 or 64"))
    for parts in _SPLIT.findall(text):
        if len(parts) == 41 and not any(miss.text in parts for miss in misses):
            misses.append(NearMiss(parts, "a hash in two parts"))
    if not beside_hashes and (number := _ROUNDED.search(text)):
        cause = "a number like 1.2E+39; a spreadsheet has rounded the hashes: export them as text"
        misses.append(NearMiss(number[0], cause))
    return misses


def _cause(word: str, beside_hashes: bool) -> str:
    """Returns what keeps a long word from being a hash, or "" if it is no near miss."""
    others = _NOT_HEX.findall(word)
    if len(word) == 32 and not others:
        return "" if beside_hashes else "32 hex digits (an MD5 sum?), where a hash has 40 or 64"
    if parse_infohash(word):
        return ""
    is_near = len(word) in _NEAR_LENGTHS or len(word) % 40 == 0 or not beside_hashes
    if is_near and not others:
        return f"{len(word)} hex digits, where a hash has 40 or 64"
    if others and _JOINED.search(word):
        return "a hash with letters or digits joined on to it"
    is_misread = len(word) in (40, 64) and not _NOT_HEX.search(word.translate(_LOOKALIKES))
    if (is_near and 0 < len(others) <= 3) or is_misread:
        return f"{others[0]!r} among the hex digits of a hash"
    if others and _BASE32.fullmatch(word):
        return "a word like a base32 hash, which has 32 of A to Z and 2 to 7"
    return ""

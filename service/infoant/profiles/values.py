"""Reads texts and durations as pages write them. Each reader here raises ValueError.

numbers.py and dates.py have the readers that depend on the page's language.
"""

import html
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

from infoant.core.text import shorten, storable

MAX_TEXT_LENGTH = 100_000

_MAX_SECONDS = 2**31 - 1
_MAX_LENGTH = 200  # of a text that holds a number, a date or a duration

_ENTITY = re.compile(r"&#?\w{1,30};")
_AMOUNT = r"(\d+(?:[.,]\d+)?)"
# ISO 8601, often without its T or its P; and "1h 2m", "12 min", "3分20秒".
_DURATION = re.compile(
    rf"P?(?:0+Y)?(?:0+M(?=\d+D))?(?:{_AMOUNT} ?(?:days?|d|天),? ?)?T?"
    rf"(?:{_AMOUNT} ?(?:hours?|hrs?|h|小[时時]|時間|[时時])[.,]? ?)?"
    rf"(?:{_AMOUNT} ?(?:minutes?|mins?|m|分[钟鐘]?)[.,]? ?)?"
    rf"(?:{_AMOUNT} ?(?:seconds?|secs?|s|秒)?\.?)?",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(?:PT?)?(?:(\d+):)?(\d+):(\d\d)(?:\.\d+)?S?")
_LABEL = re.compile(r"^[^\W\d]{2,20}(?: [^\W\d]+)?: ?(?=\d)|(?<=:\d\d) ?min\.?$")
_HOURS_AND_BARE_MINUTES = re.compile(r"(\d ?h ?\d\d?)$", re.IGNORECASE)
_OTHER_DIGIT = re.compile(r"[^\D0-9]")  # such as Arabic and Devanagari ones
_DIRECTION_MARKS = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u061c\u202a\u202b\u202c\u2060"))

# The languages that are tried on a page which states none, or only a template's usual English.
COMMON_LANGUAGES = (
    *("en", "de", "fr", "es", "pt", "it", "nl", "sv", "pl"),
    *("cs", "ru", "uk", "tr", "zh", "ja", "ko", "vi", "id"),
)


class Language(NamedTuple):
    """The locale by which a text is read."""

    locale: Locale
    is_certain: bool  # A profile has given it. A page's own `lang` is often a template's default.

    @property
    def is_doubtful(self) -> bool:
        """Whether the page only states English, as many templates do in any language."""
        return not self.is_certain and self.locale.language == "en"


@lru_cache(256)
def language_of(tag: str, *, is_certain: bool = False) -> Language | None:
    """Returns the language for a tag such as `de-CH` or `pt_BR`, or None if it is unknown."""
    parts = re.split("[-_]", tag.strip())
    while parts:
        try:
            return Language(Locale.parse("_".join(parts)), is_certain)
        except (ValueError, UnknownLocaleError):
            parts.pop()  # A region that Babel lacks still leaves the language.
    return None


def unescape(text: str) -> str:
    """Decodes only entities that end in a semicolon, to spare "&copy=1" in an address."""
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text)


def read_text(text: str) -> str:
    """Returns the text with its white space collapsed. One that is too long ends in "…"."""
    return storable(shorten(" ".join(text.split()), MAX_TEXT_LENGTH), 2 * MAX_TEXT_LENGTH)


def read_duration(text: str) -> int:
    """Returns the seconds in a duration such as "1:02:03", "PT4M" or "12 min"."""
    text = _HOURS_AND_BARE_MINUTES.sub(r"\1m", _LABEL.sub("", normalised(text)))
    match = _CLOCK.fullmatch(text)
    if match:
        units = [3600, 60, 1]
    elif (match := _DURATION.fullmatch(text)) and any(match.groups()):
        units = [86_400, 3600, 60, 1]
    else:
        raise unreadable(text, "a duration")
    amounts = [float((each or "0").replace(",", ".")) for each in match.groups()]
    seconds = sum(amount * unit for amount, unit in zip(amounts, units, strict=False))
    if seconds > _MAX_SECONDS:
        raise unreadable(text, "a duration")
    return int(seconds)


def normalised(text: str) -> str:
    """Returns a text's start, with digits, full-width characters and white space made plain."""
    start = " ".join(text[: 50 * _MAX_LENGTH].translate(_DIRECTION_MARKS).split())
    if len(start) > _MAX_LENGTH:  # A word that is cut might be half a number.
        start = start[:_MAX_LENGTH].rpartition(" ")[0]
    return _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), unicodedata.normalize("NFKC", start))


def unreadable(text: str, what: str) -> ValueError:
    return ValueError(f"{shorten(text, 60)!r} is not {what}")


def ambiguous(text: str, readings: str) -> ValueError:
    return ValueError(f"{shorten(text, 60)!r} {readings}")

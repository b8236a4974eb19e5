"""Reads the one date that a text means, by the page's language. Each reader raises ValueError.

dateparser reads dates in words, and relative ones. Dates in digits are read here, since dateparser
would guess at the order of their parts.
"""

import re
import threading
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any

from infoant.profiles.values import COMMON_LANGUAGES, Language, ambiguous, normalised, unreadable

_UNIX_TIME = re.compile(r"(?:[1-9]|1\d|2[01])\d{8}(?:\d{3})?")
_YEAR_FIRST = re.compile(
    r"(?<!\d)(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)(?!\d)|^(\d{4})(\d\d)(\d\d)(?!\d)"
)
_IN_DIGITS = re.compile(r"(?<![\d/.])(\d\d?)([-/]|\. ?)(\d\d?)\2(\d{4}|\d\d)(?![\d/])")
_YEAR = re.compile(r"(?<![\d:+])(?:1[5-9]|2[01])\d\d(?![\d:])")
_TIME_OF_DAY = re.compile(
    r"(?P<before>[上下中]午|[早晚]上|凌晨|午[前後]|오[전후])? ?(?<![\d+])(?P<hour>\d\d?)"
    r"(?:[:h时時点](?P<minute>\d\d)分?(?::(?P<second>\d\d)(?:[.,]\d+)?)?|(?= ?[ap]\.?m\b))"
    r" ?(?:(?P<after>[ap])\.? ?m\b\.? ?)?"
    # Without seconds or a name before it, a minus begins the end of a range of times.
    r"(?:\(?(?P<zone>Z\b|UTC|GMT|[ECMP][SD]T\b|CES?T\b|JST\b|KST\b))? ?"
    r"(?:(?P<offset>(?:\+|(?<=T\d\d:\d\d)-|(?(second)-|(?(zone)-|(?!))))"
    r"(?:0?\d|1[0-4])(?::?[0-5]\d)?)(?![\d:]|[./]\d))?",
    re.IGNORECASE,
)
# CST is left out, since it means both Chicago and China.
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "JST": 9, "KST": 9}
_ZONE_HOURS |= {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_MORNING = ("a", "上午", "早上", "凌晨", "午前", "오전")
# What .NET, SQL Server and spreadsheets write for a date that was never set.
_PLACEHOLDERS = {date.min, date(1753, 1, 1), date(1899, 12, 30), date.max}
_LAST_YEAR = 2199
_MOST_WORDS = 6  # in a date, as in "ngày 14 tháng 6 năm 2022"
_PARSERS = threading.Lock()  # dateparser shares its caches among threads, without a lock.


def read_date(text: str, pattern: str | None = None, language: Language | None = None) -> date:
    """Returns the date as it is written, whatever the time zone beside it."""
    return _read(normalised(text), pattern, language).date()


def read_datetime(
    text: str, pattern: str | None = None, language: Language | None = None
) -> datetime:
    """Returns the date and the time, which is midnight if the text has none.

    It has a time zone only if the text states one, or is a Unix time.
    """
    text = normalised(text)
    moment = _read(text, pattern, language)
    match = None if pattern or moment.time() != time() else _TIME_OF_DAY.search(text)
    if not match:
        return moment
    hour = int(match["hour"])
    half = (match["before"] or match["after"] or "").lower()
    if half and 1 <= hour <= 12:
        hour = hour % 12 + (0 if half in _MORNING else 12)
    try:
        clock = time(hour, int(match["minute"] or 0), int(match["second"] or 0))
    except ValueError:
        raise unreadable(text, "a date and time") from None
    return datetime.combine(moment.date(), clock, _zone(match))


def _zone(match: re.Match[str]) -> tzinfo | None:
    if match["offset"]:
        digits = match["offset"][1:].replace(":", "")
        hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-offset if match["offset"][0] == "-" else offset)
    named = _ZONE_HOURS.get((match["zone"] or "").upper())
    return None if named is None else timezone(timedelta(hours=named))


def _read(text: str, pattern: str | None, language: Language | None) -> datetime:
    """Returns the text's date. It has a time too if that came with it, as in ISO 8601."""
    try:
        readings = _exact(text, pattern) or _in_digits(text, language) or _in_words(text, language)
    except (ValueError, OverflowError):
        readings = set()
    if len(readings) > 1:
        problem = "could be day or month first, or holds several dates"
        raise ambiguous(text, f"{problem}; give the field a format, a locale or a regex")
    if not readings:
        raise unreadable(text, "a date")
    moment = readings.pop()
    if moment.date() in _PLACEHOLDERS:
        raise unreadable(text, "a real date")
    # Thailand counts 543 years more, and Iran and the Islamic calendar about 600 fewer.
    is_hijri = moment.year < 1500 and language and language.locale.language in ("ar", "fa")
    if not pattern and (moment.year > _LAST_YEAR or is_hijri):
        raise unreadable(text, "a date of the Gregorian calendar")
    return moment.replace(microsecond=0)


def _exact(text: str, pattern: str | None) -> set[datetime]:
    """Reads a text that is wholly in the field's format, in Unix time or in ISO 8601."""
    if pattern:
        return {datetime.strptime(text, pattern)}
    if _UNIX_TIME.fullmatch(text):
        return {datetime.fromtimestamp(int(text[:-3] if len(text) > 10 else text), UTC)}
    with suppress(ValueError):
        return {datetime.fromisoformat(text)} if "T" in text else set()
    return set()


def _in_digits(text: str, language: Language | None) -> set[datetime]:
    """Returns every reading of the dates in digits that the text holds."""
    readings = set()
    for match in _YEAR_FIRST.finditer(text):
        year, month, day = (int(each) for each in match.groups() if each)
        readings.add(datetime(year, month, day))
    if readings:
        return readings
    for first, separator, second, third in _IN_DIGITS.findall(text):
        by_order = {}
        for order in ("dmy", "mdy", "ymd"):
            parts = dict(zip(order, (first, second, third), strict=True))
            year_code = "%Y" if len(parts["y"]) == 4 else "%y"
            with suppress(ValueError):
                by_order[order] = datetime.strptime(
                    "{d} {m} {y}".format(**parts), f"%d %m {year_code}"
                )
        if not by_order:
            raise ValueError("no order gives a date")
        usual = _usual_order(language) or ("dmy" if separator.startswith(".") else "")
        readings |= {by_order[usual]} if usual in by_order else set(by_order.values())
    return readings


def _usual_order(language: Language | None) -> str:
    """Returns the order of a language's short dates, such as "dmy", or "" if that is not known.

    A page's `en` or `en-US` is on sites all over the world, so it tells nothing.
    """
    if not language or (language.is_doubtful and language.locale.territory in (None, "US")):
        return ""
    pattern = language.locale.date_formats["short"].pattern.lower()
    return "".join(dict.fromkeys(re.findall("[dmy]", pattern)))


def _in_words(text: str, language: Language | None) -> set[datetime]:
    """Returns the dates in words that the text holds, or else the relative date that it is."""
    is_known = language and not language.is_doubtful
    languages = (language.locale.language, "en") if language and is_known else COMMON_LANGUAGES
    without_time = " ".join(_TIME_OF_DAY.sub(" ", text).split())
    years = list(_YEAR.finditer(without_time))
    if not years:
        return _parse(without_time, languages, "absolute-time") or _relative(text, languages)
    readings = set()
    for year in years:
        readings |= _ending_with_year(without_time[: year.end()].split(), languages)
    return readings or _parse(without_time, languages, "absolute-time")


def _ending_with_year(words: list[str], languages: tuple[str, ...]) -> set[datetime]:
    """Reads the shortest date at the end of the words. So a label or a weekday is left out."""
    for length in range(1, min(len(words), _MOST_WORDS) + 1):
        found = _parse(" ".join(words[-length:]), languages, "absolute-time")
        if found and re.search(r"\d\.? ?[-–—]$", " ".join(words[:-length])):
            raise ValueError("it is the end of a range")
        if found:
            return found
    return set()


def _relative(text: str, languages: tuple[str, ...]) -> set[datetime]:
    """Reads a date such as "3 days ago", which may follow a label."""
    starts = [match.start() for match in re.finditer(r"(?<!\S)\S|(?<![\d\s:])\d", text)]
    for start in starts[:_MOST_WORDS]:
        found = _parse(text[start:], languages, "relative-time")
        if found or text[start].isdecimal():  # A label has no number.
            return found
    return set()


def _parse(text: str, languages: tuple[str, ...], kind: str) -> set[datetime]:
    """Returns dateparser's reading of a whole text, if that names a day."""
    if not any(map(str.isalpha, text)):
        return set()
    with _PARSERS:
        found = _parser(languages, kind).get_date_data(text)
    # "2 years ago" names no day, and would give another one at every crawl.
    if not found.date_obj or found.period in ("month", "year"):
        return set()
    return {found.date_obj}


@lru_cache(64)
def _parser(languages: tuple[str, ...], kind: str) -> Any:
    # Importing dateparser takes a tenth of a second, and most processes never need it.
    from dateparser.date import DateDataParser
    from dateparser.languages.loader import LocaleDataLoader

    known: list[str] = []
    for language in dict.fromkeys(languages):
        with suppress(ValueError):
            known += LocaleDataLoader().get_locale_map(languages=[language])
    settings: Any = {"PARSERS": [kind], "STRICT_PARSING": True, "TIMEZONE": "UTC"}
    settings["RETURN_AS_TIMEZONE_AWARE"] = False
    return DateDataParser(
        known, try_previous_locales=False, use_given_order=True, settings=settings
    )

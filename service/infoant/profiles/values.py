"""Reads numbers, durations and dates as pages write them. Each reader raises ValueError."""

import html
import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal, InvalidOperation

from dateutil import parser as dateutil

from infoant.core.text import shorten, storable

_MAX_SECONDS = 2**31 - 1
_MAX_COUNT = 2**63 - 1
_MAX_LENGTH = 200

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
_YEAR_FIRST = re.compile(
    r"(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)|^(\d{4})(\d\d)(\d\d)(?!\d)"
)
_YEAR_LAST = re.compile(r"\b(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_UNIX_TIME = re.compile(r"\d{9,10}(?:\d{3})?")
_TIME_OF_DAY = re.compile(
    r"(?P<before>[上下]午|午[前後]|오[전후])? ?"
    r"(?<![\d+])(?P<hour>\d\d?)[:h时時点](?P<minute>\d\d)分?"
    r"(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?:(?P<after>[ap])\.? ?m\b\.? ?)?"
    r"(?P<utc>Z\b|UTC|GMT)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?![\d:]))?",
    re.IGNORECASE,
)
# What .NET, SQL Server and spreadsheets write for a date that was never set.
_PLACEHOLDER_DATES = {date.min, date(1753, 1, 1), date(1899, 12, 30), date.max}
_MULTIPLIERS = {
    word: 10**power
    for power, words in {
        3: "k thousand tsd тыс 千 천",
        4: "万 萬 만",
        6: "m million millions mio млн 百万",
        7: "千万",
        8: "亿 億 억",
        9: "b billion mrd млрд",
    }.items()
    for word in words.split()
}
_MAGNITUDE = "|".join(
    word if ord(word[0]) > 0x3000 else rf"{word}\b" for word in sorted(_MULTIPLIERS, key=len)[::-1]
)
_NUMBER = re.compile(
    rf"(-?(?:(?<![\w.])\.)?\d(?:[\d,.']|\s(?=\d{{3}}\b))*)\s?({_MAGNITUDE})?", re.IGNORECASE
)
_DOTTED_THOUSANDS = re.compile(
    rf"(?<![\d.])([1-9]\d{{0,2}})\.(\d{{3}})(?![\d.,]|\s?(?:{_MAGNITUDE}))", re.IGNORECASE
)
_LABEL = re.compile(r"^[^\W\d]{2,20}(?: [^\W\d]+)?: ?(?=\d)|(?<=:\d\d) ?min\.?$")
_HOURS_AND_BARE_MINUTES = re.compile(r"(\d ?h ?\d\d?)$", re.IGNORECASE)


def unescape(text: str) -> str:
    """Decodes only entities that end in a semicolon, to spare "&copy=1" in an address."""
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text)


def read_text(text: str) -> str:
    """Returns the text with its white space collapsed, fit to be stored."""
    return storable(" ".join(text.split()))


def read_duration(text: str) -> int:
    """Returns the seconds in a duration such as "1:02:03", "PT4M" or "12 min"."""
    text = _HOURS_AND_BARE_MINUTES.sub(r"\1m", _LABEL.sub("", _short(text)))
    match = _CLOCK.fullmatch(text)
    if match:
        units = [3600, 60, 1]
    elif (match := _DURATION.fullmatch(text)) and any(match.groups()):
        units = [86_400, 3600, 60, 1]
    else:
        raise _unreadable(text, "a duration")
    amounts = [float((each or "0").replace(",", ".")) for each in match.groups()]
    seconds = sum(amount * unit for amount, unit in zip(amounts, units, strict=False))
    if seconds > _MAX_SECONDS:
        raise _unreadable(text, "a duration")
    return int(seconds)


def read_date(text: str, pattern: str | None = None) -> date:
    """Returns the date as it is written, whatever the time zone beside it."""
    day = _written_date(_short(text), pattern)
    if day in _PLACEHOLDER_DATES:
        raise _unreadable(text, "a real date")
    return day


def read_datetime(text: str, pattern: str | None = None) -> datetime:
    """Returns the date and the time, which is midnight if the text has none.

    It has a time zone only if the text states an offset, or is a Unix time.
    """
    text = _short(text)
    day = read_date(text, pattern)
    if pattern:
        return datetime.strptime(text, pattern)
    if _UNIX_TIME.fullmatch(text):
        return _from_unix_time(text)
    match = _TIME_OF_DAY.search(text)
    if not match:
        return datetime.combine(day, time())
    hour = int(match["hour"])
    half = (match["before"] or match["after"] or "").lower()
    if half and 1 <= hour <= 12:
        hour = hour % 12 + (0 if half in ("a", "上午", "午前", "오전") else 12)
    try:
        clock = time(hour, int(match["minute"]), int(match["second"] or 0), tzinfo=_zone(match))
    except ValueError:
        raise _unreadable(text, "a date and time") from None
    return datetime.combine(day, clock)


def _zone(match: re.Match[str]) -> tzinfo | None:
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        return timezone(-offset if match["sign"] == "-" else offset)
    return UTC if match["utc"] else None


def _from_unix_time(digits: str) -> datetime:
    """Reads Unix seconds or milliseconds."""
    return datetime.fromtimestamp(int(digits[:-3] if len(digits) > 10 else digits), UTC)


def _written_date(text: str, pattern: str | None) -> date:
    try:
        if pattern:
            return datetime.strptime(text, pattern).date()
        if _UNIX_TIME.fullmatch(text):
            return _from_unix_time(text).date()
        match = _YEAR_FIRST.search(text)
        if match:
            return date(*(int(each) for each in match.groups() if each))
        match = _YEAR_LAST.search(text)
        if not match:
            return _date_in_words(text)
        first = int(match[1])
        second = int(match[3])
        year = int(match[4])
        if year < 100:
            year = datetime.strptime(match[4], "%y").year
        if match[2] == "." or first > 12 or first == second:
            return date(year, second, first)
        if second > 12:
            return date(year, first, second)
    except (ValueError, OverflowError):
        raise _unreadable(text, "a date") from None
    raise ValueError(f"{text!r} could be day or month first; give the field a format")


def read_number(text: str) -> float:
    """Takes the first number in the text: "1,234 views", "£51.77", "1.234,5", "1.2K", "3万"."""
    text = _short(text)
    match = _NUMBER.search(text)
    if not match:
        raise _unreadable(text, "a number")
    digits = re.sub(r"[\s']", "", match[1]).rstrip(",.")
    multiplier = (match[2] or "").lower()
    if re.fullmatch(r"-?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?", digits):
        digits = digits.replace(",", "")
    elif "," in digits or digits.count(".") > 1:
        digits = digits.replace(".", "").replace(",", ".")
    try:
        number = float(Decimal(digits) * _MULTIPLIERS.get(multiplier, 1))
    except InvalidOperation:
        raise _unreadable(text, "a number") from None
    rest = text[match.end() :]
    # A number may go on after its multiplier, as in 1億2万.
    return number + read_number(rest) if multiplier and rest[:1].isdecimal() else number


def read_integer(text: str) -> int:
    """Returns a whole number, read as by `read_number`, except that "1.234" means 1234."""
    text = _short(text)
    if re.fullmatch(r"-?\d{1,19}", text):
        number: float = int(text)
    else:
        number = read_number(_DOTTED_THOUSANDS.sub(r"\1\2", text))
    if number != int(number) or abs(number) > _MAX_COUNT:
        raise _unreadable(text, "a whole number")
    return int(number)


def _date_in_words(text: str) -> date:
    """Reads a date such as "3 March 2021". Raises ValueError if a part of it is missing."""
    # dateutil fills in what is missing, so a date is whole only if two defaults give the same.
    text = re.sub(
        r"\b\d\d?:\d\d\S*(?: ?[AP]M)?(?: [A-Z]{2,4})?(?: ?[-+]\d{4})?(?: \(.*\))?", "", text
    )
    [only] = {
        dateutil.parse(text, default=default, ignoretz=True, fuzzy=True).date()
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    }
    return only


def _short(text: str) -> str:
    """Returns the start of a text, with full-width characters and white space normalised."""
    return " ".join(unicodedata.normalize("NFKC", text.strip()[:_MAX_LENGTH]).split())


def _unreadable(text: str, what: str) -> ValueError:
    return ValueError(f"{shorten(text, 60)!r} is not {what}")

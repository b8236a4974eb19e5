"""Makes outside text fit for the place where it is going."""

import json
import re
from datetime import UTC, date, datetime
from decimal import Decimal

MAX_UTF16_UNITS = 2000

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_MAX_SIZE = 2**63 - 1
_SIZE = re.compile(r"(\d{1,19}(?:\.\d{0,9})?|\.\d{1,9})\s*(?:([kmgtp])i?)?b?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# They turn text round, or show as nothing. Joiners and direction marks have honest uses.
_HIDDEN = re.compile("[\u115f\u1160\u180e\u200b\u202a-\u202e\u2060-\u2069\u2800\u3164\ufeff\uffa0]")
_BLANK = re.compile("[\\s\u00ad\u034f\u061c\u200c-\u200f\ufe00-\ufe0f]+")
_ANY = re.compile(".")


def storable(text: str, most: int = MAX_UTF16_UNITS) -> str:
    """The text as every database can hold it: no NUL, no lone surrogate, `most` UTF-16 units."""
    text = text.replace("\0", "")[:most]
    if text.isascii():
        return text
    text = _SURROGATE.sub("\ufffd", text)
    if len(text) * 2 <= most:
        return text
    # "ignore" drops the half of a surrogate pair that the cut may leave.
    return text.encode("utf-16-le")[: most * 2].decode("utf-16-le", "ignore")


def xml_safe(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def revealed(text: str) -> str:
    """The text with the code of each character that would hide or disguise it."""
    if text.isascii():
        return text
    pattern = _ANY if _BLANK.fullmatch(text) else _HIDDEN
    return pattern.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def size(count: int) -> str:
    power = min((max(count, 1).bit_length() - 1) // 10, len(_UNITS) - 1)
    return f"{count / 1024**power:.1f} {_UNITS[power]}" if power else f"{count} B"


def parse_size(text: str) -> int:
    """Returns the bytes in a size such as 1500, 700M or 4.7GB, in powers of 1,024."""
    match = _SIZE.fullmatch(text.strip().lower())
    if not match:
        raise ValueError("is not a size like 1500, 700M or 4.7GB")
    unit = 1024 ** " kmgtp".index(match[2] or " ")
    return min(int(Decimal(match[1]) * unit), _MAX_SIZE)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def iso_time(moment: date) -> str:
    """A date or a time in ISO 8601. Stored times are in UTC, though they do not say so."""
    return (moment.replace(tzinfo=UTC) if isinstance(moment, datetime) else moment).isoformat()


def json_document(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=2, default=iso_time).encode()

"""The parameters of a search, and how each is read from the text that people type."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, field_validator

from infoant.catalogue.tables import KINDS, RELEASE_NUMBERS
from infoant.core.request_model import Input, NotNegative, Parameter, RequestModel
from infoant.core.text import parse_size
from infoant.search.episodes import as_resolution
from infoant.search.query import Order
from infoant.search.spelling import BREAK, spell
from infoant.torrents.categories import CATEGORIES, LANGUAGES, label_name

PAGE_SIZE = 20
MAX_PAGE_SIZE = 1000
MAX_WORDS = 200

_MAX_OFFSET = 2**31 - 1
_MOST_LABELS = 50


def is_magnet_link(text: str) -> bool:
    return text.lower().startswith("magnet:?")


def _query(text: str) -> str:
    text = text.strip()
    if not is_magnet_link(text):
        words = spell(" ".join(text.split())).replace(BREAK, "").split()
        if len(words) > MAX_WORDS:
            raise ValueError(f"has more than {MAX_WORDS} words")
    return text


def _one_of(choices: Sequence[str]) -> BeforeValidator:
    """Returns a validator that accepts one of the choices, in any letter case."""

    def choose(text: str) -> str:
        choice = text.strip().lower()
        if choice not in choices:
            raise ValueError(f"must be empty or one of {', '.join(choices)}")
        return choice

    return BeforeValidator(choose)


def _size(value: str | int) -> int | None:
    """Returns a size in bytes. The integer 0, which SOAP clients send, means no limit."""
    return None if value == 0 else parse_size(str(value))


def _labels(given: str | Sequence[str]) -> tuple[str, ...]:
    """Returns the labels in a text, or in several, where commas or spaces part them."""
    text = given if isinstance(given, str) else ",".join(given)
    labels = tuple(dict.fromkeys(map(label_name, text.replace(",", " ").split())))
    if len(labels) > _MOST_LABELS:
        raise ValueError(f"has more than {_MOST_LABELS} labels")
    return labels


def _release_number(text: str, info: ValidationInfo) -> int:
    """Returns a year, a season or an episode. Its initial may come first, as in `s02`."""
    initial = str(info.field_name)[0]
    match = re.fullmatch(rf"{initial}?(\d{{1,9}})", text.strip().lower())
    if not match:
        raise ValueError("is not a whole number of up to nine digits")
    return int(match[1])


def _resolution(text: str) -> int:
    """Returns a video's number of lines."""
    text = text.strip()
    lines = as_resolution(f"{text}p" if text.isdigit() else text)
    if not lines:
        raise ValueError("is not one like 1080, 720p or 4k")
    return lines


def _start_of(text: str) -> datetime:
    """Returns an ISO 8601 date or time in UTC, without a time zone, as the catalogue stores it."""
    try:
        when = datetime.fromisoformat(text.strip())
        return when.astimezone(UTC).replace(tzinfo=None) if when.tzinfo else when
    except (ValueError, OverflowError):
        raise ValueError("is not a date like 2024-05-31 or 2024-05-31T18:00Z") from None


def _end_of(text: str) -> datetime:
    """Returns the first moment after an ISO 8601 date or time."""
    is_date = len(text.strip()) <= len(str(date.max))
    length = timedelta(days=1) if is_date else timedelta(milliseconds=1)
    return min(_start_of(text), datetime.max - 2 * length) + length


def _offset(offset: int) -> int:
    if offset > _MAX_OFFSET:
        raise ValueError(f"is more than {_MAX_OFFSET:,}")
    return offset


def _limit(limit: int) -> int:
    # It is not lowered silently, since the caller would take a short page for the last one.
    if limit > MAX_PAGE_SIZE:
        raise ValueError(f"is more than {MAX_PAGE_SIZE:,}")
    return limit or PAGE_SIZE


_Size = Annotated[int | None, BeforeValidator(_size)]
_Labels = Annotated[tuple[str, ...], BeforeValidator(_labels)]
_ReleaseNumber = Annotated[int | None, BeforeValidator(_release_number)]


class SearchRequest(RequestModel):
    """A search for torrents. The WSDL lists the fields in this order, so add new ones last."""

    query: Annotated[str, BeforeValidator(_query), Parameter(Input.TEXT, "Search")] = ""
    category: Annotated[
        str,
        _one_of(CATEGORIES),
        Parameter(Input.TEXT, "Category", metavar="NAME", choices=CATEGORIES),
    ] = ""
    language: Annotated[
        str,
        _one_of(LANGUAGES),
        Parameter(Input.TEXT, "Language", metavar="CODE", choices=LANGUAGES),
    ] = ""
    min_size: Annotated[
        _Size, Parameter(Input.SIZE, "At least", "Such as 1500, 700M or 4.7GB.", "SIZE", "700 MB")
    ] = None
    max_size: Annotated[
        _Size, Parameter(Input.SIZE, "At most", "Units are powers of 1,024.", "SIZE", "4.7 GB")
    ] = None
    since: Annotated[
        datetime | None,
        BeforeValidator(_start_of),
        Parameter(Input.DATE, "First seen from", "First seen on or after this UTC date.", "DATE"),
    ] = None
    until: Annotated[
        datetime | None,
        BeforeValidator(_end_of),
        Parameter(Input.DATE, "First seen until", "First seen on or before it.", "DATE"),
    ] = None
    order: Annotated[
        Order,
        _one_of(list(Order)),
        Parameter(
            Input.TEXT, "Order", metavar="ORDER", choices=tuple(Order), other_flags=("--sort",)
        ),
    ] = Order.RELEVANCE
    offset: Annotated[
        NotNegative, AfterValidator(_offset), Parameter(Input.PAGING, "Page", "Results to skip.")
    ] = 0
    limit: Annotated[
        NotNegative,
        AfterValidator(_limit),
        Parameter(Input.PAGING, help="Results to show.", bounds=(1, MAX_PAGE_SIZE)),
    ] = PAGE_SIZE
    kind: Annotated[
        str,
        _one_of(KINDS),
        Parameter(Input.TEXT, "Kind of video", "Of videos:", "KIND", choices=KINDS),
    ] = ""
    year: Annotated[
        _ReleaseNumber, Parameter(Input.TEXT, "Year", "The year in a video's name.", example="2010")
    ] = None
    season: Annotated[
        _ReleaseNumber,
        Parameter(Input.TEXT, "Season", "A dated show's season is its year.", example="1"),
    ] = None
    episode: Annotated[
        _ReleaseNumber,
        Parameter(Input.TEXT, "Episode", "One without a season is in season 1.", example="2"),
    ] = None
    resolution: Annotated[
        int | None,
        BeforeValidator(_resolution),
        Parameter(Input.TEXT, "Resolution", "Such as 1080, 720p or 4k.", "LINES", "1080p"),
    ] = None
    label: Annotated[
        _Labels, Parameter(Input.TEXTS, "With label", "Only those with it.", "LABEL", "adult")
    ] = ()
    no_label: Annotated[
        _Labels,
        Parameter(Input.TEXTS, "Without label", "Only those without it.", "LABEL", "suspicious"),
    ] = ()
    verified: Annotated[
        bool | None,
        Parameter(Input.YES_OR_NO, "Verified", "Checked against its hash, or only imported."),
    ] = None


PAGING = ("offset", "limit")
# The fields that narrow a search, as opposed to its words, its order and its paging.
FILTERS = tuple(
    name for name in SearchRequest.model_fields if name not in ("query", "order", *PAGING)
)


class RecordSearchRequest(SearchRequest):
    """A search for page records, which refuses the filters and orders that only torrents have."""

    @field_validator(
        "category",
        "language",
        "min_size",
        "max_size",
        "kind",
        "order",
        "label",
        "no_label",
        "verified",
        *RELEASE_NUMBERS,
    )
    @classmethod
    def _refuse_for_records(cls, value: object) -> object:
        if value not in (None, (), Order.RELEVANCE, Order.NEWEST):
            raise ValueError("is for torrents, and cannot be used so for pages")
        return value

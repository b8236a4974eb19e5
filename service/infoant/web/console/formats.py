"""How the templates write numbers and times."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from infoant.core.text import counted, revealed, shorten, size
from infoant.jobs.work import Outcome
from infoant.search.finder import total_text
from infoant.torrents.storage.rows import Release

LONGEST_NAME = 250

_SPANS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_CODES = re.compile(rf"\b(?:{'|'.join(Outcome)})\b")
_STATUSES = {
    0: "all went well",
    -1: "some could not be fetched",
    -2: "some could not be read",
    -3: "the database failed",
    -4: "it was cancelled",
}
_LABELS = {
    "zh": "Chinese",
    "ja": "Japanese",
    "ko": "Korean",
    "en": "Latin script",
    "owed": "Callback owed",
}


def span(seconds: float) -> str:
    """Returns a duration in the largest unit of which it has at least two, such as "3 h"."""
    for unit, length in _SPANS:
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.1f} s"


def ago(moment: float) -> str:
    """Returns how long ago a Unix time was, in words."""
    seconds = time.time() - moment
    return "just now" if seconds < 5 else f"{span(seconds)} ago"


def utc(moment: float | datetime) -> str:
    if not isinstance(moment, datetime):
        moment = datetime.fromtimestamp(moment, UTC)
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def readable(name: str) -> str:
    """Returns a name to show. A very long one loses its middle, as releases differ at the end."""
    name = revealed(name)
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def quoted(text: str) -> str:
    return f"“{shorten(revealed(text), 150)}”"


FILTERS: dict[str, Callable[..., Any]] = {
    "number": "{:,}".format,
    "counted": counted,
    "size": size,
    "field": lambda value: shorten(
        revealed(", ".join(map(str, value)) if isinstance(value, list) else str(value)), 200
    ),
    "release": lambda fields: Release(**fields).summary,
    "total": total_text,
    "revealed": revealed,
    "readable": readable,
    "in_words": lambda text: _CODES.sub(lambda code: code[0].replace("_", " "), text),
    "status": _STATUSES.get,
    "span": span,
    "ago": ago,
    "utc": utc,
    "label": lambda code: _LABELS.get(code) or str(code or "other").replace("_", " ").capitalize(),
}

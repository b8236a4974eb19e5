"""How the templates write numbers and times."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from infoant.catalogue.records import Release
from infoant.search.finder import total_text
from infoant.util.text import counted, shorten, size

_SPANS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_LANGUAGES = {"zh": "Chinese", "ja": "Japanese", "ko": "Korean", "en": "Latin script"}


def span(seconds: float) -> str:
    for unit, length in _SPANS:
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.1f} s"


def ago(moment: float) -> str:
    return "just now" if (seconds := time.time() - moment) < 5 else f"{span(seconds)} ago"


def utc(moment: float | datetime) -> str:
    if not isinstance(moment, datetime):
        moment = datetime.fromtimestamp(moment, UTC)
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


FILTERS: dict[str, Callable[..., Any]] = {
    "number": "{:,}".format,
    "counted": counted,
    "size": size,
    "field": lambda value: shorten(
        ", ".join(map(str, value)) if isinstance(value, list) else str(value), 200
    ),
    "release": lambda fields: Release(**fields).summary,
    "total": total_text,
    "span": span,
    "ago": ago,
    "utc": utc,
    "label": lambda code: (
        _LANGUAGES.get(code) or str(code or "other").replace("_", " ").capitalize()
    ),
}

"""JSON as the commands print it and the web routes send it."""

import json
from datetime import UTC, date, datetime


def iso_time(moment: date) -> str:
    """Stored times are in UTC, though they do not say so."""
    return (moment.replace(tzinfo=UTC) if isinstance(moment, datetime) else moment).isoformat()


def json_document(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=2, default=iso_time).encode()

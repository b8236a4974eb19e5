"""Finds an address's country in the operator's MMDB file."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import maxminddb

from infoant.core.errors import BadSetting

Countries = Callable[[str], str]  # gives an address's ISO 3166 code

UNKNOWN = "ZZ"


def open_geoip(path: Path | None) -> Countries | None:
    """Returns a function from an IP address to its country, or None without a path.

    Raises BadSetting if the file cannot be read.
    """
    if not path:
        return None
    try:
        reader = maxminddb.open_database(path)
    except (OSError, ValueError, maxminddb.InvalidDatabaseError):
        problem = f"{path} cannot be read as an MMDB file; is it still packed?"
        raise BadSetting("INFOANT_GEOIP", problem) from None

    @lru_cache(10_000)
    def country_of(address: str) -> str:
        try:
            return _country_in(reader.get(address))
        except ValueError:  # no address after all, or an IPv6 one where the file has only IPv4
            return UNKNOWN

    return country_of


def _country_in(record: Any) -> str:
    """Returns a record's country code.

    MaxMind and DB-IP nest it; IPinfo and others have it at the top.
    """
    for field in ("country_code", "country", "registered_country"):
        code = record.get(field) if isinstance(record, dict) else None
        code = code.get("iso_code") if isinstance(code, dict) else code
        if isinstance(code, str) and len(code) == 2 and code.isascii() and code.isalpha():
            return code.upper()
    return UNKNOWN

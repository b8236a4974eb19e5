"""What earlier crawls learnt at each address, stored as compressed JSON."""

import json
import zlib
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from infoant.catalogue.tables import page_state, utc_now
from infoant.core.sql.bulk import rows_among

# States expire, since addresses that hold a session id would pile up.
KEEP_FOR = timedelta(days=180)
_MAX_BYTES = 4 * 2**20  # This is well within MySQL's limit for a packet.
_STATES = select(page_state.c.url_hash, page_state.c.state)
_DELETE = delete(page_state)
_INSERT = insert(page_state)


def pack(state: object) -> bytes | None:
    """Returns a state as compressed JSON, or None if it is too large to keep."""
    packed = zlib.compress(json.dumps(state, separators=(",", ":")).encode(), 1)
    return packed if len(packed) <= _MAX_BYTES else None


def unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))


def read_states(connection: Connection, url_hashes: Collection[str]) -> dict[str, bytes]:
    """Returns the packed states of those addresses that have one."""
    return dict(map(tuple, rows_among(connection, _STATES, page_state.c.url_hash, url_hashes)))


def write_states(connection: Connection, states: Mapping[str, bytes | None]) -> None:
    """Replaces the states of these addresses. A state of None deletes the old one."""
    rows_among(connection, _DELETE, page_state.c.url_hash, states)
    now = utc_now()
    rows = [
        {"url_hash": key, "state": state, "read_at": now}
        for key, state in sorted(states.items())
        if state
    ]
    if rows:
        connection.execute(_INSERT, rows)


def prune_states(connection: Connection) -> None:
    """Deletes the states that are older than KEEP_FOR."""
    connection.execute(delete(page_state).where(page_state.c.read_at < utc_now() - KEEP_FOR))

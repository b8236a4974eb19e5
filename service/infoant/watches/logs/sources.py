"""Chooses the reader for a path or an address."""

from collections.abc import Callable

from infoant.net.fetcher import Fetcher, Requester
from infoant.watches.logs.addresses import AddressLogs, is_address
from infoant.watches.logs.cursor import Note
from infoant.watches.logs.files import FileLogs
from infoant.watches.logs.protocol import HashLog, State

# Returns a fetcher that may reach the given address, even if that is private.
FetcherFor = Callable[[str], Fetcher]


def open_log(
    source: str, state: State, note: Note, fetcher_for: FetcherFor, requester: Requester
) -> HashLog:
    """Returns the reader for `source`, which goes on from `state`."""
    if is_address(source):
        return AddressLogs(source, state, note, fetcher_for(source), requester)
    return FileLogs(source, state, note)

"""Scrapes an HTTP tracker (BEP 48)."""

from collections.abc import Sequence
from operator import index
from typing import Any
from urllib.parse import quote_from_bytes

from bencodepy import BencodeDecodeError

from infoant.core.masking.addresses import without_echo
from infoant.core.steps import run_blocking
from infoant.core.text import shorten
from infoant.net.errors import Miss
from infoant.net.fetcher import Fetcher, Requester
from infoant.torrents.metadata.bencode import decoder
from infoant.torrents.trackers.counts import Counts, counts_if_known

_MAX_BYTES = 2**20


class HttpTracker:
    """A `Tracker` that is asked over HTTP."""

    def __init__(self, url: str, name: str, fetcher: Fetcher, requester: Requester) -> None:
        self._url = url.partition("#")[0]
        self._name = name
        self._fetcher = fetcher
        self._requester = requester

    def scrape(self, hashes: Sequence[str]) -> dict[str, Counts | None]:
        query = "&".join(
            f"info_hash={quote_from_bytes(bytes.fromhex(each), '')}" for each in hashes
        )
        url = f"{self._url}{'&' if '?' in self._url else '?'}{query}"
        getting = self._fetcher.get(
            url, self._requester, limit=_MAX_BYTES, logged_as={"url": self._name}
        )
        try:
            answer = decoder.decode(run_blocking(getting).body)
            reason = answer.get(b"failure reason") or answer.get(b"failure_reason")
            if reason:
                said = without_echo(reason.decode(errors="replace"), self._url)
                raise Miss(f"it says: {shorten(said, 200)}")
            entries = ((each, answer[b"files"].get(bytes.fromhex(each))) for each in hashes)
            return {each: _counts(entry) for each, entry in entries if entry is not None}
        except (BencodeDecodeError, RecursionError, AttributeError, LookupError, TypeError):
            raise Miss("its answer is not a tracker's") from None

    def close(self) -> None:
        """Does nothing, since the fetch loop owns the connections."""


def _counts(entry: Any) -> Counts | None:
    keys = (b"complete", b"incomplete", b"downloaded")
    return counts_if_known(*(index(entry.get(key, 0)) for key in keys))

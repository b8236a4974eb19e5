"""Reads logs at an http(s) address, which may hold date fields such as %Y%m%d."""

import hashlib
import io
import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from infoant.core.addresses import http_parts
from infoant.core.errors import InfoantError
from infoant.core.masking.addresses import masked
from infoant.core.steps import run_blocking
from infoant.net.errors import BadStatus, FetchError, Miss
from infoant.net.fetcher import Document, Fetcher, Requester
from infoant.torrents.hashfiles.lines import unpacked
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.watches.logs.cursor import Cursor, LineReader, Note
from infoant.watches.logs.protocol import State

MAX_BYTES = 128 * 2**20
MAX_PERIODS = 400  # the most days or hours that are caught up on after a pause

_FIELD = re.compile(r"%[YymdjH]")
_IS_DATED = re.compile(r"%[Yymj]").search  # %d alone may be the start of an escape, as in %d0%9f


def is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def address_at(template: str, seconds: float) -> str:
    """Returns the address with its date fields filled in for a Unix time, in UTC."""
    moment = datetime.fromtimestamp(seconds, UTC)
    if not _IS_DATED(template):
        return template
    return _FIELD.sub(lambda field: moment.strftime(field[0]), template)


def download(
    fetcher: Fetcher, url: str, requester: Requester, conditions: Sequence[str] = ()
) -> Document:
    """Returns the document at `url`. `conditions` are header lines. Raises FetchError."""
    if not http_parts(url):
        raise Miss("it is not a whole address")
    return run_blocking(
        fetcher.get(url, requester, limit=MAX_BYTES, headers_for=lambda _: conditions)
    )


class AddressLogs:
    """The `HashLog` for an address. A dated address stands for a log for each day or hour."""

    def __init__(
        self, source: str, state: State, note: Note, fetcher: Fetcher, requester: Requester
    ) -> None:
        self._source = source
        self._note = note
        self._fetcher = fetcher
        self._requester = requester
        self._period = 3600 if "%H" in source else 86_400
        self._since: int = state.get("since", int(time.time()) // self._period * self._period)
        # For each address, a cursor and the headers for a conditional request.
        self._known: State = dict(state.get("addresses", {}))
        self._has_answered: bool = state.get("has_answered", False)
        self._reading: tuple[str, LineReader] | None = None

    def state(self) -> State:
        if self._reading:
            key, reading = self._reading
            self._known[key] = [reading.cursor.to_json(), []]
        known = dict(self._known)
        return {"since": self._since, "addresses": known, "has_answered": self._has_answered}

    def lines(self) -> Iterator[list[Sighting]]:
        """Yields the new lines of every period since the last reading.

        The period before the current one is fetched again, since its last lines may have come late.
        """
        period = self._period
        now = int(time.time()) // period * period  # the start of the current period
        first = max(self._since, now - MAX_PERIODS * period)
        starts = range(min(first, now), now + 1, period)
        problems = []
        for url in dict.fromkeys(address_at(self._source, start) for start in starts):
            try:
                yield from self._read(url)
            except InfoantError as error:
                problems.append(error)
            finally:
                self.state()  # records the cursor of a reading that was cut short
                self._reading = None
        if problems:
            raise problems[0]
        self._since = max(self._since, now - period)
        current = {_key(address_at(self._source, start)) for start in (now - period, now)}
        self._known = {key: self._known[key] for key in current & self._known.keys()}
        if not self._has_answered:  # it may be mistyped
            name = masked(address_at(self._source, now))
            raise InfoantError(f"{name} is not there yet (HTTP 404), nor was any before it")

    def _read(self, url: str) -> Iterator[list[Sighting]]:
        """Yields the new lines at one address, and records how far it was read."""
        name = masked(url)
        key = _key(url)
        saved, conditions = self._known.get(key, (Cursor().to_json(), []))
        try:
            document = download(self._fetcher, url, self._requester, conditions)
        except FetchError as error:
            status = error.status if isinstance(error, BadStatus) else None
            is_yet_to_come = status == HTTPStatus.NOT_FOUND and url != self._source
            if status == HTTPStatus.NOT_MODIFIED or is_yet_to_come:
                return
            raise InfoantError(f"cannot get {name}: {error}") from None
        self._has_answered = True
        stream = unpacked(name, io.BufferedReader(io.BytesIO(document.body)))
        cursor = Cursor.from_json(saved)
        if not cursor.fits(stream):
            cursor = Cursor()
        reading = LineReader(name, stream, cursor, self._note, is_local=False)
        self._reading = key, reading
        yield from reading.lines(is_finished=True)
        self._reading = None
        if not reading.cursor.has_hash:
            # The cursor stays, or the log would be read again from its start when it is back.
            self._known[key] = [saved, conditions]
            is_page = "html" in document.content_type and document.body.strip()
            if is_page or reading.has_unread_text or not reading.cursor.is_empty:
                what = "a web page" if is_page else "text"
                raise InfoantError(f"{name} gave {what} with no hash in it")
            return
        # A log may grow again within the second in which it was sent, and keep its Last-Modified.
        is_recent = document.headers.get("last-modified", "") == document.headers.get("date")
        conditions = document.conditions
        if is_recent:
            conditions = [each for each in conditions if not each.startswith("If-Modified-Since:")]
        self._known[key] = [reading.cursor.to_json(), conditions]


def _key(url: str) -> str:
    """Returns an address's key in the state: a digest, since the address may hold a password."""
    return hashlib.sha256(url.encode()).hexdigest()[:24]

"""Follows logs for a service on another machine, which cannot keep their states for us."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from infoant.core.errors import InfoantError
from infoant.core.files import replacing, try_lock
from infoant.net.errors import Cancelled
from infoant.net.fetcher import OwnRequests
from infoant.watches.logs.addresses import is_address
from infoant.watches.logs.cursor import Note
from infoant.watches.logs.protocol import State, batches
from infoant.watches.logs.sources import FetcherFor, open_log

_FILE_SECONDS, _ADDRESS_SECONDS = 1, 60  # between looks


class Bookmark:
    """Keeps a log's state in a file.

    That file cannot commit together with the service's job. So the next state is written first,
    with the job's session id, and after a kill the service is asked whether it has that job.
    """

    def __init__(self, folder: Path, source: str, has_job: Callable[[int], bool]) -> None:
        if not (lock := try_lock(folder / "follow.lock")):
            raise InfoantError(f"another command is following {source} into this catalogue")
        self._lock, self._path = lock, folder / "follow.json"
        self.state: State = {}
        with suppress(FileNotFoundError):
            saved = json.loads(self._path.read_text(encoding="utf-8"))
            is_sent = "session" in saved and has_job(saved["session"])
            self.save(saved["next" if is_sent else "state"])

    def save(self, state: State, **pending: object) -> None:
        try:
            with replacing(self._path) as file:
                file.write(json.dumps({"state": state, **pending}).encode())
        except OSError as error:
            raise InfoantError(f"cannot write {self._path}: {error.strerror}") from None
        self.state = state


class FollowedLogs:
    def __init__(self, fetcher_for: FetcherFor, stopped: threading.Event, note: Note) -> None:
        self._note = note
        self._fetcher_for = fetcher_for
        self._requester = OwnRequests(stopped)
        self._problems: dict[str, str] = {}
        self._offered: tuple[Bookmark, State] | None = None

    def batches(self, bookmarks: dict[str, Bookmark], size: int) -> Iterator[list[str]]:
        """Until it is stopped. After each look there is an empty one."""
        due_at, stopped = dict.fromkeys(bookmarks, 0.0), self._requester.stopped
        with suppress(Cancelled):
            while not stopped.is_set():
                for source, bookmark in bookmarks.items():
                    if time.monotonic() >= due_at[source]:
                        yield from self._look(source, bookmark, size)
                        due_at[source] = time.monotonic() + _ADDRESS_SECONDS * is_address(source)
                yield []
                stopped.wait(_FILE_SECONDS)

    @contextmanager
    def submitting(self, session_id: int) -> Iterator[None]:
        """Around the submission of the batch that was given last."""
        assert self._offered
        bookmark, state = self._offered
        bookmark.save(bookmark.state, session=session_id, next=state)
        yield
        bookmark.save(state)

    def _look(self, source: str, bookmark: Bookmark, size: int) -> Iterator[list[str]]:
        log, problem = (
            open_log(source, bookmark.state, self._note, self._fetcher_for, self._requester),
            "",
        )
        try:
            for sightings, state in batches(log, size):
                if self._requester.stopped.is_set():
                    raise Cancelled
                if sightings:
                    self._offered = bookmark, state
                    yield list(map(str, sightings))
                elif state != bookmark.state:
                    bookmark.save(state)
        except InfoantError as error:
            if (problem := str(error)) != self._problems.get(source):
                self._note(f"{problem}; still following")
        self._problems[source] = problem

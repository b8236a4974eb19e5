"""Runs a watch in a command, which keeps its state in a file since it has no ledger to share."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from infoant.core.errors import InfoantError
from infoant.core.files import replacing, try_lock
from infoant.net.errors import Cancelled
from infoant.watches.logs.protocol import State


class Bookmark:
    """A file, `follow.json`, that holds how far a log has been read.

    The file cannot commit together with the service's job. So the next state is written first,
    with the job's session id, and after a kill the service is asked whether it has that job.
    """

    def __init__(self, folder: Path, source: str, has_job: Callable[[int], bool]) -> None:
        """Locks `folder` for as long as this object lives, and loads the state from it."""
        self._lock = try_lock(folder / "follow.lock")
        if not self._lock:
            raise InfoantError(f"another command is following {source} into this catalogue")
        self._path = folder / "follow.json"
        self.state: State = {}
        with suppress(FileNotFoundError):
            saved = json.loads(self._path.read_text(encoding="utf-8"))
            was_accepted = "session" in saved and has_job(saved["session"])
            self.save(saved["next" if was_accepted else "state"])

    def save(self, state: State, **pending: object) -> None:
        """Replaces the file. `pending` has the `session` and `next` state of a job being sent."""
        try:
            with replacing(self._path) as file:
                file.write(json.dumps({"state": state, **pending}).encode())
        except OSError as error:
            raise InfoantError(f"cannot write {self._path}: {error.strerror}") from None
        self.state = state


@dataclass
class ForegroundRun:
    """A command's `WatchRun`. A source with no place to keep, such as a pipe, has no bookmark."""

    stopped: threading.Event = field(default_factory=threading.Event)
    bookmark: Bookmark | None = None

    @property
    def state(self) -> State:
        return self.bookmark.state if self.bookmark else {}

    def save(self, *, state: State) -> None:
        if self.bookmark:
            self.bookmark.save(state)

    def pause(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise Cancelled

    @contextmanager
    def saving_with_job(self, session_id: int, state: State | None) -> Iterator[None]:
        """Saves `state` as pending before a job is submitted, and as current once it is accepted.

        After a crash in between, the next run asks the service whether it has that job.
        """
        if not self.bookmark or state is None:
            yield
            return
        self.bookmark.save(self.bookmark.state, session=session_id, next=state)
        yield
        self.bookmark.save(state)

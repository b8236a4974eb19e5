"""Acts as a master: submits batches as jobs, and follows them to their end."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import BinaryIO, TypeVar

from infoant.api.service import new_session_id
from infoant.catalogue.target import Target
from infoant.cli.output import note
from infoant.core.errors import InfoantError
from infoant.jobs.ledger.outcomes import FAILURES, RETRYABLE
from infoant.jobs.work import Outcome
from infoant.soap.client import ServiceUnavailable, SoapClient, SoapFault, database_arguments
from infoant.soap.operations import DATABASE_UNUSABLE, NOT_A_MASTER, Cause
from infoant.soap.types import COUNTS, PAGE_COUNTS, RECORD_COUNTS

T = TypeVar("T")
Call = tuple[str, dict[str, object]]  # an operation, and the arguments that are its own

_JOBS_AT_ONCE = 2  # so that the service has the next job queued when one ends
# From an endless source come many small jobs, and a slow one must not hold up the next.
_SMALL_JOBS_AT_ONCE, _ITEMS_AT_ONCE = 20, 20_000
_FAILURES_KEPT = 1000
_PAGE = 10_000
_BUSY_SECONDS = 1.0
_RESTART_PATIENCE_SECONDS = 120
_WORTH_ANOTHER_TRY = {*RETRYABLE, Outcome.NOT_FOUND}  # new torrents reach the caches hours late


@dataclass
class Summary:
    counts: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(COUNTS, 0)))
    failed_as: Counter[str] = field(default_factory=Counter)  # by outcome
    failures: list[dict[str, str]] = field(default_factory=list)
    session_ids: list[int] = field(default_factory=list)
    statuses: set[int] = field(default_factory=set)
    message: str = ""  # the last job's
    messages: list[str] = field(default_factory=list)  # of jobs with pages

    @property
    def status(self) -> int:
        return next((status for status in FAILURES.values() if status in self.statuses), 0)


def run_hashes(batch: list[str], *, keep_trying: bool = False) -> Call:
    """Each is a hash, or a sighting as text."""
    return "run", {
        "infohashes": [each for each in batch if " " not in each],
        "keepTrying": "true" if keep_trying else None,
        "sightings": [each for each in batch if " " in each],
    }


def _unusable(check: dict[str, str]) -> InfoantError:
    return InfoantError(f"the database cannot be used: {check['message']}")


class Master:
    def __init__(
        self,
        client: SoapClient,
        target: Target,
        *,
        timeout: int,
        request: Callable[[list[str]], Call] = run_hashes,
        again: BinaryIO | None = None,
        submitting: Callable[[int], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """`submitting` gets a session id, and ends without an error once that job is accepted."""
        self._submitting = submitting
        self._request = request
        self.summary = Summary()
        self.is_leaving = False  # when set, it waits for no job: the service will finish them
        self.has_listed_failures = False  # whether `again` has got all that is not done
        self._client = client
        self._database = database_arguments(target)
        self._timeout = timeout
        self._again = again
        self._unfinished: dict[int, list[str]] = {}  # the submitted batches, by session id
        self._has_answered = self._is_unattended = False
        self._is_upgrading = True  # as far as is known; one may end between `run` and the check
        self._waits_for, self._left = "", 0

    def check_database(self) -> None:
        """Raises InfoantError unless torrents can be stored there."""
        check = self._client.records("checkDatabase", **self._database)[0]
        if int(check["status"]) and check.get("cause") not in (Cause.VIDEOS, Cause.UPGRADING):
            raise _unusable(check)

    def crawl(
        self,
        batches: Iterator[list[str]],
        progress: Callable[[Counter[str]], None],
        *,
        endless: bool = False,
    ) -> None:
        """Ctrl-C cancels what is left. However it ends, `again` gets all that is not done."""
        try:
            self._submit_all(batches, progress, endless=endless)
        except KeyboardInterrupt:
            with suppress(OSError):  # the terminal may be gone
                note("Cancelling; press Ctrl-C again to leave at once.")
            for session_id in list(self._unfinished):
                with suppress(SoapFault):  # the service never had it
                    self._client.code("cancel", sessionId=session_id)
                    self._look(session_id)
        finally:
            for batch in chain(self._unfinished.values(), () if endless else batches):
                self._note_abandoned(batch)
            self.has_listed_failures = True

    def follow(self, batches: Iterator[list[str]], progress: Callable[[Counter[str]], None]) -> int:
        """Waits out a service or a database that is away, until `is_leaving`, and cancels nothing.

        Returns the number of jobs that are not yet finished.
        """
        self._is_unattended = self._has_answered = True
        with suppress(KeyboardInterrupt):
            self._submit_all(batches, progress, endless=True)
        return self._left or len(self._unfinished)

    def has_job(self, session_id: int) -> bool:
        try:
            self._client.records("status", sessionId=session_id)
        except SoapFault as fault:
            if fault.code != "Client":
                raise
            return False
        return True

    def _submit_all(
        self,
        batches: Iterator[list[str]],
        progress: Callable[[Counter[str]], None],
        *,
        endless: bool,
    ) -> None:
        def look_at(running: list[int], pause: float) -> None:
            time.sleep(pause)
            under_way = [self._look(each) for each in running if each in self._unfinished]
            counts = sum(under_way, self.summary.counts)
            done = sum(counts[name] for name in ("stored", "known", "skipped", "failed"))
            progress(counts + Counter(done=done))

        def is_full() -> bool:
            jobs, items = len(self._unfinished), sum(map(len, self._unfinished.values()))
            are_small = endless and jobs < _SMALL_JOBS_AT_ONCE and items < _ITEMS_AT_ONCE
            return jobs >= _JOBS_AT_ONCE and not are_small

        def wait_while(condition: Callable[[], object]) -> None:
            pause = 0.02
            while condition() and not self.is_leaving:
                look_at(list(self._unfinished), pause)
                pause = min(pause * 1.2, 1.0)

        for batch in batches:
            running, session_id = list(self._unfinished), new_session_id()
            if not batch:
                look_at(running, 0)
                continue
            self._unfinished[session_id] = batch
            with self._submitting(session_id):
                while not self._submit(session_id, batch):
                    look_at(running, _BUSY_SECONDS)
            wait_while(is_full)
        wait_while(lambda: self._unfinished)
        self._left = len(self._unfinished)
        self._unfinished.clear()

    def _submit(self, session_id: int, batch: list[str]) -> bool:
        """False when it should be tried again later."""
        operation, arguments = self._request(batch)
        job = arguments | {"sessionId": session_id, "timeout": self._timeout}
        try:
            arguments = self._database | job
            answer = self._with_retries(lambda: self._client.code(operation, **arguments))
        except SoapFault as fault:
            if fault.code != "Server.Busy":
                raise
            self._wait_for("The service is busy; waiting for room in its queue.")
            return False
        if answer == NOT_A_MASTER:
            raise InfoantError(
                "the service refuses this caller; check its INFOANT_MASTERS, and the token"
            )
        if answer == DATABASE_UNUSABLE and self._is_unattended:
            self._wait_for("The database cannot be used; waiting for it.")
            return False
        if answer == DATABASE_UNUSABLE:
            self._wait_if_upgrading()
            return False
        return True

    def _wait_if_upgrading(self) -> None:
        """For a database that `run` has refused. Raises InfoantError unless that will pass."""
        check = self._client.records("checkDatabase", **self._database)[0]
        was_upgrading, self._is_upgrading = (
            self._is_upgrading,
            check.get("cause") == Cause.UPGRADING,
        )
        if self._is_upgrading:
            self._wait_for(f"Waiting: {check['message']}")
        elif int(check["status"]) or not was_upgrading:
            raise _unusable(check)

    def _wait_for(self, cause: str) -> None:
        if self._is_unattended and self.is_leaving:
            raise KeyboardInterrupt
        if cause != self._waits_for:
            note(cause)
        self._waits_for = cause

    def _look(self, session_id: int) -> Counter[str]:
        """Adds a finished job to the summary. For an unfinished one, gives the counts so far."""
        job = self._with_retries(lambda: self._client.records("status", sessionId=session_id))[0]
        counts = Counter(
            {
                name: int(job[name])
                for name in (*COUNTS, *PAGE_COUNTS, *RECORD_COUNTS)
                if name in job
            }
        )
        if job["state"] != "finished":
            return counts
        failures: list[dict[str, str]] = []
        while len(failures) < counts["failed"] + counts["pagesFailed"]:
            page = {"outcome": "failed", "offset": len(failures), "limit": _PAGE}
            page["sessionId"] = session_id
            failures += self._with_retries(partial(self._client.records, "results", **page))
        self._note_failures(failures)
        del self._unfinished[session_id]
        self.summary.session_ids.append(session_id)
        if self._is_unattended:
            del self.summary.session_ids[:-_FAILURES_KEPT]
        self.summary.counts.update(counts)
        self.summary.statuses.add(int(job["status"]))
        self.summary.message = job["message"]
        if "pages" in job:
            self.summary.messages.append(job["message"])
            self.summary.message = "\n".join(self.summary.messages)
        return Counter()

    def _note_abandoned(self, batch: list[str]) -> None:
        batch = list(dict.fromkeys(each.partition(" ")[0] for each in batch))
        self.summary.statuses.add(FAILURES[Outcome.CANCELLED])
        self.summary.counts.update(dict.fromkeys(("total", "failed", "retryable"), len(batch)))
        self._note_failures(
            [
                {"item": each, "outcome": Outcome.CANCELLED, "reason": "the crawl was stopped"}
                for each in batch
            ]
        )

    def _note_failures(self, failures: list[dict[str, str]]) -> None:
        self.summary.failed_as.update(each["outcome"] for each in failures)
        self.summary.failures += failures[: _FAILURES_KEPT - len(self.summary.failures)]
        if self._again:
            items = (each["item"] for each in failures if each["outcome"] in _WORTH_ANOTHER_TRY)
            try:
                self._again.writelines(f"{each}\n".encode() for each in items)
            except OSError as error:
                problem = f"cannot write the list, so its file stays as it was: {error.strerror}"
                raise InfoantError(f"--failed: {problem}") from None

    def _with_retries(self, call: Callable[[], T]) -> T:
        """Retries while a service that has answered before restarts. Every call is idempotent."""
        give_up_at = time.monotonic() + _RESTART_PATIENCE_SECONDS
        while True:
            try:
                answer = call()
            except (ServiceUnavailable, SoapFault) as error:
                is_away = isinstance(error, ServiceUnavailable)
                if self._is_unattended and (
                    not isinstance(error, SoapFault) or error.code == "Server"
                ):
                    self._wait_for(f"Waiting: {error}")
                elif not (is_away and self._has_answered) or time.monotonic() > give_up_at:
                    raise
                time.sleep(1)
            else:
                self._has_answered = True
                return answer

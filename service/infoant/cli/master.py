"""The commands' feeder: submits jobs to a service by SOAP, and polls them until they finish."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import BinaryIO, TypeVar

from infoant.api.service import new_session_id
from infoant.catalogue.target import Target
from infoant.cli.output import note
from infoant.cli.summary import ENTRIES_KEPT, Record, Summary, counts_of
from infoant.core.errors import InfoantError
from infoant.core.timers import timers
from infoant.net.errors import Cancelled
from infoant.soap.client import ServiceUnavailable, SoapClient, SoapFault, database_arguments
from infoant.soap.operations import DATABASE_UNUSABLE, NOT_A_MASTER, Cause
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.watches.feeder import MAX_JOB_HASHES, MAX_OPEN_ITEMS, Feeder
from infoant.watches.foreground import ForegroundRun
from infoant.watches.logs.protocol import State

T = TypeVar("T")
Call = tuple[str, dict[str, object]]  # an operation, and its arguments other than the database
Progress = Callable[[Counter[str]], None]

_JOBS_AT_ONCE = 2  # so that the service has the next job queued when one ends
_WATCH_JOBS_AT_ONCE = 20  # a watch makes many small jobs, and a slow one must not hold up the next
_RESULTS_PAGE = 10_000
_BUSY_SECONDS = 1.0


def run_hashes(batch: list[str], *, keep_trying: bool = False) -> Call:
    """Returns the `run` call for a batch, each item of which is a hash or a sighting as text."""
    return "run", {
        "infohashes": [each for each in batch if " " not in each],
        "keepTrying": "true" if keep_trying else None,
        "sightings": [each for each in batch if " " in each],
    }


def _unusable(check: Record) -> InfoantError:
    return InfoantError(f"the database cannot be used: {check['message']}")


class Master(Feeder[ForegroundRun]):
    """Submits jobs as any master does, and adds up their results in `summary`.

    A command with a finite list calls `crawl`. A watch in the foreground calls `submit_hashes`.
    """

    longest_pause = 1.0

    def __init__(
        self,
        client: SoapClient,
        target: Target,
        *,
        timeout: int,
        request: Callable[[list[str]], Call] = run_hashes,
        retry_list: BinaryIO | None = None,
        batch_size: int = MAX_JOB_HASHES,
        unattended: bool = False,
    ) -> None:
        """`request` makes the call for each batch of `crawl`.

        An `unattended` master waits for as long as the service or the database is away.
        """
        self.summary = Summary(retry_list)
        self.batch_size = min(batch_size, MAX_JOB_HASHES)
        self.on_progress: Progress = lambda _: None
        self.is_leaving = False  # when set, it waits for no job: the service will finish them
        self.has_listed_failures = False  # whether the retry list has all that is not done
        self._client = client
        self._database = database_arguments(target)
        self._timeout = timeout
        self._request = request
        self._is_unattended = unattended
        self._is_watch = False
        self._running: dict[int, list[str]] = {}  # the accepted batches, by session id
        self._offered: dict[int, list[str]] = {}  # the batch that is being submitted, likewise
        self._has_answered = False
        self._allows_unexplained_refusal = True
        self._last_note = ""

    @property
    def running_jobs(self) -> int:
        return len(self._running)

    def check_database(self) -> None:
        """Raises InfoantError unless torrents can be stored in the database."""
        check = self._client.records("checkDatabase", **self._database)[0]
        is_refused = int(check["status"]) or check.get("cause") == Cause.CATALOGUE
        if is_refused and check.get("cause") not in (Cause.VIDEOS, Cause.UPGRADING):
            raise _unusable(check)

    def has_job(self, session_id: int) -> bool:
        """Returns whether the service has accepted a job with this session id."""
        try:
            self._client.records("status", sessionId=session_id)
        except SoapFault as fault:
            if fault.code != "Client":
                raise
            return False
        return True

    def crawl(self, batches: Iterator[list[str]], progress: Progress) -> None:
        """Submits each batch as a job, and waits for them all. Ctrl-C cancels what is left."""
        self.on_progress = progress
        with self.cancelling_on_interrupt(unsent=batches):
            for batch in batches:
                self._submit(ForegroundRun(), new_session_id(), batch, self._request(batch))
            self.wait_for_jobs()

    def submit_hashes(
        self,
        run: ForegroundRun,
        sightings: Sequence[Sighting],
        state: State | None = None,
        result: str = "",
    ) -> None:
        self._is_watch = True
        batch = list(map(str, sightings))
        session_id = new_session_id()
        with run.saving_with_job(session_id, state):
            self._submit(run, session_id, batch, run_hashes(batch, keep_trying=True))

    def has_room(self, items: int) -> bool:
        if self.is_leaving or self.running_jobs < _JOBS_AT_ONCE:
            return True
        if not self._is_watch or self.running_jobs >= _WATCH_JOBS_AT_ONCE:
            return False
        return sum(map(len, self._running.values())) + items <= MAX_OPEN_ITEMS

    def pause(self, run: ForegroundRun, seconds: float) -> None:
        time.sleep(seconds)  # A stop does not end this: a pipe's last batch must still be sent.
        self.poll()

    def poll(self) -> None:
        """Asks how each running job stands, and reports the totals to `on_progress`."""
        unfinished = [self._poll_job(each) for each in list(self._running)]
        counts = sum(unfinished, self.summary.counts)
        done = sum(counts[name] for name in ("stored", "known", "skipped", "failed"))
        self.on_progress(counts + Counter(done=done))

    def wait_for_jobs(self) -> None:
        """Returns when all jobs have finished, or when `is_leaving` is set."""
        for seconds in self.pauses():
            if self.is_leaving or not self._running:
                return
            time.sleep(seconds)
            self.poll()

    @contextmanager
    def cancelling_on_interrupt(self, unsent: Iterable[list[str]] = ()) -> Iterator[None]:
        """Makes Ctrl-C cancel the jobs and end the block.

        After Ctrl-C or an error, unfinished and `unsent` batches are counted as cancelled.
        """
        try:
            yield
            self._running.clear()  # Any that are left go on at the service.
        except KeyboardInterrupt:
            with suppress(OSError):  # the terminal may be gone
                note("Cancelling; press Ctrl-C again to leave at once.")
            self._running |= self._offered  # The service may have accepted that one already.
            self._offered = {}
            for session_id in list(self._running):
                with suppress(SoapFault):  # the service never had it
                    self._client.code("cancel", sessionId=session_id)
                    self._poll_job(session_id)
        finally:
            for batch in chain((self._running | self._offered).values(), unsent):
                self.summary.add_abandoned(batch)
            self.has_listed_failures = True

    def _submit(self, run: ForegroundRun, session_id: int, batch: list[str], call: Call) -> None:
        self._offered = {session_id: batch}
        self.feed(run, len(batch), partial(self._try_submit, session_id, call))
        self._running[session_id] = batch
        self._offered = {}

    def _try_submit(self, session_id: int, call: Call) -> bool:
        """Makes the call. Returns False, after a pause, if it should be made again."""
        operation, own_arguments = call
        job = {"sessionId": session_id, "timeout": self._timeout}
        arguments = self._database | own_arguments | job
        try:
            answer = self._with_retries(partial(self._client.code, operation, **arguments))
        except SoapFault as fault:
            if fault.code != "Server.Busy":
                raise
            self._note_waiting("The service is busy; waiting for room in its queue.")
        else:
            if answer == NOT_A_MASTER:
                raise InfoantError(
                    "the service refuses this caller; check its INFOANT_MASTERS, and the token"
                )
            if answer != DATABASE_UNUSABLE:
                return True
            self._on_database_refused()
        time.sleep(_BUSY_SECONDS)
        return False

    def _on_database_refused(self) -> None:
        """Handles the answer -2 to a job. Raises InfoantError unless it is worth sending again."""
        if self._is_unattended:
            self._note_waiting("The database cannot be used; waiting for it.")
            return
        check = self._client.records("checkDatabase", **self._database)[0]
        if check.get("cause") == Cause.UPGRADING:
            self._allows_unexplained_refusal = True
            self._note_waiting(f"Waiting: {check['message']}")
        elif not int(check["status"]) and self._allows_unexplained_refusal:
            # The check finds nothing wrong, as when a migration has ended since the refusal.
            self._allows_unexplained_refusal = False
        else:
            raise _unusable(check)

    def _note_waiting(self, text: str) -> None:
        """Tells the user once why it waits. Raises Cancelled if it should give up and leave."""
        if self._is_unattended and self.is_leaving:
            raise Cancelled
        if text != self._last_note:
            note(text)
        self._last_note = text

    def _poll_job(self, session_id: int) -> Counter[str]:
        """Returns an unfinished job's counts so far. A finished job moves to the summary."""
        job = self._records("status", sessionId=session_id)[0]
        counts = counts_of(job)
        if job["state"] != "finished":
            return counts
        failures: list[Record] = []
        while len(failures) < counts["failed"] + counts["pagesFailed"]:
            page = {"offset": len(failures), "limit": _RESULTS_PAGE}
            failures += self._records("results", sessionId=session_id, outcome="failed", **page)
        self.summary.add_failures(failures)
        del self._running[session_id]
        self.summary.add_job(session_id, job)
        if self._is_unattended:
            del self.summary.session_ids[:-ENTRIES_KEPT]
        return Counter()

    def _records(self, operation: str, **arguments: object) -> list[Record]:
        return self._with_retries(partial(self._client.records, operation, **arguments))

    def _with_retries(self, call: Callable[[], T]) -> T:
        """Returns the result of `call`, which is repeated while the service restarts.

        That is safe, since every operation is idempotent. A service that has never answered is
        not waited for: its address may be mistyped.
        """
        give_up_at = time.monotonic() + timers.restart_patience
        while True:
            try:
                answer = call()
            except (ServiceUnavailable, SoapFault) as error:
                is_away = isinstance(error, ServiceUnavailable)
                is_broken = isinstance(error, SoapFault) and error.code == "Server"
                if self._is_unattended and (is_away or is_broken):
                    self._note_waiting(f"Waiting: {error}")
                elif not (is_away and self._has_answered) or time.monotonic() > give_up_at:
                    raise
                time.sleep(1)
            else:
                self._has_answered = True
                return answer

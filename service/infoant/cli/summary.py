"""Adds up the results of a command's jobs, and lists the items that are worth another try."""

from collections import Counter
from dataclasses import dataclass, field
from typing import BinaryIO

from infoant.core.errors import InfoantError
from infoant.jobs.ledger.outcomes import FAILURES, RETRYABLE
from infoant.jobs.work import Outcome
from infoant.soap.types import COUNTS, PAGE_COUNTS, RECORD_COUNTS

Record = dict[str, str]  # the fields of a job or an item, as a SOAP reply has them

ENTRIES_KEPT = 1000  # in a list that would otherwise grow without limit

_MESSAGES_KEPT = 5
_WORTH_ANOTHER_TRY = {*RETRYABLE, Outcome.NOT_FOUND}  # new torrents reach the caches hours late


def counts_of(job: Record) -> Counter[str]:
    """Returns the counts in a reply of `status`."""
    names = (*COUNTS, *PAGE_COUNTS, *RECORD_COUNTS)
    return Counter({name: int(job[name]) for name in names if name in job})


@dataclass
class Summary:
    """The totals of the jobs that have finished."""

    retry_list: BinaryIO | None = None  # gets a line for each item that is worth another try
    counts: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(COUNTS, 0)))
    failed_as: Counter[str] = field(default_factory=Counter)  # by outcome
    failures: list[Record] = field(default_factory=list)  # the first ENTRIES_KEPT
    session_ids: list[int] = field(default_factory=list)
    statuses: set[int] = field(default_factory=set)
    message: str = ""  # the last job's, or a line for each job that crawled pages
    with_skips: list[str] = field(default_factory=list)  # the first such jobs' messages
    _page_messages: list[str] = field(default_factory=list)

    @property
    def status(self) -> int:
        """The most serious status of any job, or 0 if all succeeded."""
        return next((status for status in FAILURES.values() if status in self.statuses), 0)

    def add_job(self, session_id: int, job: Record) -> None:
        """Adds a finished job's counts, status and message."""
        self.session_ids.append(session_id)
        self.counts.update(counts_of(job))
        self.statuses.add(int(job["status"]))
        self.message = job["message"]
        if int(job["skipped"]) and len(self.with_skips) < _MESSAGES_KEPT:
            self.with_skips.append(job["message"])
        if "pages" in job:
            self._page_messages.append(job["message"])
            self.message = "\n".join(self._page_messages)

    def add_abandoned(self, batch: list[str]) -> None:
        """Counts as cancelled a batch that was never submitted, or whose end was not seen."""
        items = dict.fromkeys(each.partition(" ")[0] for each in batch)
        self.statuses.add(FAILURES[Outcome.CANCELLED])
        self.counts.update(dict.fromkeys(("total", "failed", "retryable"), len(items)))
        cancelled = {"outcome": Outcome.CANCELLED, "reason": "the crawl was stopped"}
        self.add_failures([{"item": each, **cancelled} for each in items])

    def add_failures(self, failures: list[Record]) -> None:
        """Counts failed items by outcome, and writes them to the retry list if there is one."""
        self.failed_as.update(each["outcome"] for each in failures)
        self.failures += failures[: ENTRIES_KEPT - len(self.failures)]
        if not self.retry_list:
            return
        items = (each["item"] for each in failures if each["outcome"] in _WORTH_ANOTHER_TRY)
        try:
            self.retry_list.writelines(f"{each}\n".encode() for each in items)
        except OSError as error:
            problem = f"cannot write the list, so its file stays as it was: {error.strerror}"
            raise InfoantError(f"--failed: {problem}") from None

"""Holds the answers of a job's attempts until they are stored, and cuts them into batches."""

from collections.abc import Iterator
from concurrent.futures import Future

from infoant.jobs.work import Found, Result, Unread

Answer = Result | Found | Unread

BATCH_SIZE = 600  # answers; SQL Server takes no more

# One item may write many rows, as a list's page does. So rows are limited too.
_BATCH_ROWS = 2000
_MAX_PENDING_ROWS = 3 * _BATCH_ROWS
# An item takes more memory before it is read than after, so only this much waits for a batch.
_MAX_UNREAD_BYTES = 4 * 2**20


class PendingAnswers:
    """The answers that wait for a batch, oldest first. Hold the executor's lock to change it."""

    def __init__(self) -> None:
        self.next_batch_taken: Future[None] = Future()
        self._answers: list[Answer] = []
        self._rows = 0
        self._unread_bytes = 0

    def __len__(self) -> int:
        return len(self._answers)

    def __iter__(self) -> Iterator[Answer]:
        return iter(self._answers)

    @property
    def fills_a_batch(self) -> bool:
        return len(self._answers) >= BATCH_SIZE or self._rows >= _BATCH_ROWS

    @property
    def has_too_many_rows(self) -> bool:
        """Whether no item should be attempted until a batch has been taken."""
        return self._rows >= _MAX_PENDING_ROWS

    @property
    def has_too_many_unread(self) -> bool:
        """Whether the unread items should be read now, and not with their batch."""
        return self._unread_bytes >= _MAX_UNREAD_BYTES

    def add(self, answer: Answer) -> None:
        self._answers.append(answer)
        self._rows += _rows_of(answer)
        self._unread_bytes += _bytes_of(answer)

    def take_batch(self) -> list[Answer]:
        """Removes and returns the next batch, and wakes those who wait for `next_batch_taken`."""
        batch = []
        rows = 0
        for answer in self._answers[:BATCH_SIZE]:
            if rows < _BATCH_ROWS:
                batch.append(answer)
                rows += _rows_of(answer)
        self._answers = self._answers[len(batch) :]
        self._rows -= rows
        self._unread_bytes -= sum(map(_bytes_of, batch))
        taken, self.next_batch_taken = self.next_batch_taken, Future()
        taken.set_result(None)
        return batch

    def take_unread(self) -> list[Unread]:
        """Removes and returns the items that are yet to be read."""
        unread = [each for each in self._answers if isinstance(each, Unread)]
        self._answers = [each for each in self._answers if not isinstance(each, Unread)]
        self._rows -= len(unread)
        self._unread_bytes = 0
        return unread


def _rows_of(answer: Answer) -> int:
    return answer.size if isinstance(answer, Found) else 1


def _bytes_of(answer: Answer) -> int:
    return answer.size if isinstance(answer, Unread) else 0

"""Writes outcomes to the ledger, with the items that follow from them, in one transaction."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, select, update

from infoant.core.masking.addresses import masked
from infoant.core.sql.database import Database
from infoant.core.text import storable
from infoant.core.timers import timers
from infoant.jobs.ledger.chunks import add_items, open_last_chunks, open_next_level
from infoant.jobs.ledger.completion import Completion, lock_job, save_progress, timeout_reason
from infoant.jobs.ledger.frontier import Frontier, mark_taken, taken_among
from infoant.jobs.ledger.leases import HELD, NOTHING_MARKED, Lease
from infoant.jobs.ledger.outcomes import OPEN, letter_of
from infoant.jobs.ledger.progress import Progress
from infoant.jobs.ledger.tables import chunk, job
from infoant.jobs.ledger.vault import Vault
from infoant.jobs.work import NewItem, Result, Standing

_READ = select(chunk.c.outcomes, chunk.c.reasons).where(HELD).with_for_update()
_WRITE = update(chunk).where(HELD)


class Recorder:
    """Records results in the ledger."""

    def __init__(
        self,
        database: Database,
        frontier: Frontier,
        vault: Vault,
        node: str = "",
        closing_steps: Sequence[Callable[[Standing], NewItem | None]] = (),
    ) -> None:
        self._closing_steps = closing_steps
        self._node = node
        self._database = database
        self.frontier = frontier
        self._vault = vault

    def record(self, leases: Mapping[int, Lease], results: Sequence[Result]) -> None:
        """Writes the results' outcomes, and adds the items that follow from them.

        `leases` are one job's, by chunk number. Results of a lost lease are dropped.
        """
        by_lease: defaultdict[Lease, list[Result]] = defaultdict(list)
        for result in results:
            result.reason = result.reason and storable(masked(result.reason))
            by_lease[leases[result.item.chunk]].append(result)
        job_id = next(iter(by_lease)).job_id
        # Outside the transaction, since this is most of the work for a densely linked site.
        following = (new for each in results for new in each.follow)
        repeats = self.frontier.repeats(job_id, following, partial(self._taken_among, job_id))
        for result in results if repeats else ():
            result.follow = [item for item in result.follow if item.key not in repeats]
        completion, keys = self._database.group_commit(lambda db: self._write(db, by_lease))
        self.frontier.remember(job_id, keys)
        if completion:
            completion.announce()

    def note_waits(self, waits: Mapping[Lease, Mapping[int, str]]) -> None:
        """Notes what one job's open items wait for, by lease and position, if it has a deadline.

        The items stay open, since a write that is under way may still be recorded. The commonest
        wait becomes the reason of those items that no worker holds.
        """
        with self._database.write() as connection:
            row = lock_job(connection, next(iter(waits)).job_id)
            if not (row and row.deadline) or row.cut_outcome:
                return
            counts = Counter(
                wait for chunk_waits in waits.values() for wait in chunk_waits.values()
            )
            reasons = {wait: storable(masked(timeout_reason(row, wait))) for wait in counts}
            for lease, chunk_waits in waits.items():
                stored = connection.execute(_READ, lease.key).first()
                if stored:
                    new = {
                        str(position): reasons[wait]
                        for position, wait in chunk_waits.items()
                        if stored.outcomes[position] == OPEN
                    }
                    connection.execute(_WRITE, {"reasons": stored.reasons | new} | lease.key)
            [(commonest, _)] = counts.most_common(1)
            its_job = update(job).where(job.c.id == row.id)
            connection.execute(its_job, {"cut_reason": reasons[commonest]})

    def _taken_among(self, job_id: int, keys: list[bytes]) -> set[bytes]:
        with self._database.read() as connection:
            return taken_among(connection, job_id, keys)

    def _begin_closing_step(self, connection: Connection, job_id: int, progress: Progress) -> None:
        """Adds the job's next closing step, if it has one and all its pages have an outcome."""
        standing = progress.standing
        steps = (closing_step(standing) for closing_step in self._closing_steps if standing)
        items = list(filter(None, steps))
        progress.closing_steps += bool(items)
        add_items(connection, job_id, items, progress)

    def _write(
        self, connection: Connection, by_lease: Mapping[Lease, list[Result]]
    ) -> tuple[Completion | None, set[bytes]]:
        """The transaction of `record`. Returns the job's end, if this ends it, and the new keys."""
        first = next(iter(by_lease))
        row = lock_job(connection, first.job_id)
        if not row:
            return None, set()
        progress = Progress.from_json(row.progress)
        following: list[NewItem] = []
        new = [
            (lease, result)
            for lease, results in by_lease.items()
            for result in _write_outcomes(connection, lease, results)
        ]
        mark_taken(connection, row.id, {key for _, result in new for key in result.keys})
        for lease, result in new:
            progress.count(result, page=lease.pages)
            following += result.follow
        following, keys = self.frontier.admit(connection, row.id, row.options, following, progress)
        add_items(connection, row.id, map(self._vault.seal_item, following), progress)
        if first.pages:
            open_next_level(connection, row.id, first.lane)
            self._begin_closing_step(connection, row.id, progress)
        if row.options.get("is_site_crawl"):  # no other job has such chunks
            open_last_chunks(connection, row.id)
        return save_progress(connection, row, progress, self._node), keys


def _write_outcomes(connection: Connection, lease: Lease, results: list[Result]) -> list[Result]:
    """Returns the results whose items had no outcome yet."""
    row = connection.execute(_READ, lease.key).first()
    if not row:
        return []
    letters = list(row.outcomes)
    reasons = row.reasons
    new = []
    for result in results:
        position = result.item.position
        if letters[position] == OPEN:
            letters[position] = letter_of(result)
            new.append(result)
            if result.reason:
                reasons[str(position)] = result.reason
            else:
                reasons.pop(str(position), None)  # `note_waits` may have left one
    changes: dict[str, Any] = {"outcomes": "".join(letters), "reasons": reasons}
    if OPEN in letters:
        changes["free_at"] = time.time() + timers.lease
    else:
        changes |= {"owner": None, "free_at": None} | NOTHING_MARKED
    connection.execute(_WRITE, changes | lease.key)
    return new

"""Sends a message for each job's next few free chunks, and announces the jobs that have some."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable

from infoant.jobs.cluster.announcements import Announcements, WaitingJobs
from infoant.jobs.cluster.queues import ChunkId, ChunkQueues
from infoant.jobs.ledger.leases import Leases, WaitingJob

_JOBS_PER_LANE = 500
# So many of a job's chunks have a message at a time. They must last until the next sending.
_CHUNKS_PER_NODE = 6
# Pages that wait for their host take no thread, so nothing else would stop a process taking all.
_MOST_PAGES_IN_HAND = 600


class ChunkSender:
    """Turns the ledger's free chunks into messages."""

    def __init__(
        self,
        leases: Leases,
        queues: ChunkQueues,
        announcements: Announcements,
        nodes: Callable[[], int],
    ) -> None:
        self._leases = leases
        self._queues = queues
        self._announcements = announcements
        self._nodes = nodes

    def send(self, *, always_announce: bool) -> None:
        """Call it within `RedisConnection.using`."""
        nodes = max(self._nodes(), 1)
        waiting: WaitingJobs = defaultdict(list)
        chunks = []
        for row in self._leases.free_chunks(_CHUNKS_PER_NODE * nodes):
            if len(waiting[row.lane]) < _JOBS_PER_LANE:
                share = math.ceil(row.open_items / nodes)
                if row.pages:
                    share = min(share, _MOST_PAGES_IN_HAND)
                # The queue's name has a master and its database, which Redis need not know.
                queue = hashlib.blake2b(row.queue.encode(), digest_size=8).hexdigest()
                waiting[row.lane].append(WaitingJob(row.id, queue, share))
                chunks += [ChunkId(row.lane, row.id, number) for number in row.numbers]
        has_sent = self._queues.send(chunks)
        has_changed = _ids(waiting) != _ids(self._announcements.latest)
        if has_sent or has_changed or (always_announce and waiting):
            self._announcements.announce(waiting)


def _ids(waiting: WaitingJobs) -> set[tuple[str, int]]:
    return {(lane, job.id) for lane, jobs in waiting.items() for job in jobs}

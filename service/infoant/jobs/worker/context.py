"""The parts that all of a worker's consumers and executors use."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from infoant.catalogue.errors import DatabaseUnavailable
from infoant.core import events
from infoant.core.timers import timers
from infoant.jobs.ledger.jobs import Ledger
from infoant.jobs.ledger.leases import Lease, Leases
from infoant.jobs.ledger.quarantine import Quarantine
from infoant.jobs.ledger.recording import Recorder
from infoant.jobs.ledger.vault import Vault, WrongKey
from infoant.jobs.work import Outcome


class Failover:
    """Hands work to other nodes when this one cannot do it. Outside a cluster, it never does."""

    def should_pause(self, *, is_stalled: bool) -> bool:
        """Whether to leave all torrents to other nodes for now. Call it often, stalled or not."""
        return False

    def hand_off(self, job_id: int) -> bool:
        """Reports that this node cannot use the job's database. True if another will now try."""
        return False

    def was_handed_off(self, job_id: int) -> bool:
        return False


@dataclass(frozen=True)
class WorkerContext:
    """The ledger's parts, and the cluster's, as the worker's threads use them."""

    ledger: Ledger
    vault: Vault
    leases: Leases
    failover: Failover
    recorder: Recorder
    quarantine: Quarantine
    lanes: Collection[str]
    on_executor_end: Callable[[], None]
    is_offered_chunks: Callable[[], bool] = lambda: False  # by a cluster's broker

    def give_up(self, job_id: int, leases: Sequence[Lease], cause: Exception) -> None:
        """Passes on, pauses or ends a job whose database this process cannot use."""
        if self.failover.hand_off(job_id):
            events.job_passed_on(cause=cause)
            self.leases.release(leases)
        elif not isinstance(cause, WrongKey) and self.ledger.is_unattended(job_id):
            # Nobody would send it again, so its chunks are claimed anew, and go on waiting.
            is_refusal = not isinstance(cause, DatabaseUnavailable)
            self.leases.release(leases, job_pause=timers.refusal_pause if is_refusal else 0)
        else:
            self.ledger.cut_short(job_id, Outcome.DATABASE_ERROR, str(cause))

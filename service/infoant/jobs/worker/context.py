"""The parts that all of a worker's consumers and executors use."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from infoant.catalogue.errors import DatabaseUnavailable
from infoant.catalogue.target import Target
from infoant.core import events
from infoant.core.errors import DatabaseUnusable
from infoant.core.settings import Settings
from infoant.core.timers import timers
from infoant.jobs.ledger.jobs import Ledger
from infoant.jobs.ledger.leases import ChunkSource, Lease, Leases
from infoant.jobs.ledger.quarantine import Quarantine
from infoant.jobs.ledger.recording import Recorder
from infoant.jobs.ledger.vault import Vault, WrongKey
from infoant.jobs.work import JobOptions, Outcome

RequireSettings = Callable[[str, JobOptions], None]  # gets a job's master and its options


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


class Broker:
    """Brings chunks to the processes. Outside a cluster, each reads them from the ledger."""

    def __init__(self, leases: Leases) -> None:
        self._leases = leases

    @property
    def announces_jobs(self) -> bool:
        """Whether this process is told of new jobs, and so need not look for them often."""
        return False

    def chunk_source(self) -> ChunkSource:
        return self._leases

    def lanes_to_poll(self, lanes: Collection[str]) -> Collection[str]:
        """Returns those of the lanes for which `chunk_source` may have something."""
        return self._leases.waiting_lanes(lanes)

    def note_change(self) -> None:
        """Hears that this process has added, claimed or ended a chunk."""

    def note_jobs(self, has_jobs: bool) -> None:
        """Hears whether any job is unfinished. While none is, no chunk can become free."""


@dataclass(frozen=True)
class WorkerContext:
    """The ledger's parts, and the cluster's, as the worker's threads use them."""

    ledger: Ledger
    vault: Vault
    leases: Leases
    broker: Broker
    failover: Failover
    recorder: Recorder
    quarantine: Quarantine
    lanes: Collection[str]
    on_executor_end: Callable[[], None]
    outage_of: Callable[[Target], str] = lambda _: ""
    require_settings: RequireSettings = lambda *_: None

    def give_up(
        self, job_id: int, sealed_password: str | None, leases: Sequence[Lease], cause: Exception
    ) -> None:
        """Passes on, pauses or ends a job whose database this process cannot use.

        `sealed_password` is the one that was tried. The job may have got a new one since.
        """
        if self.leases.running([job_id]).get(job_id, sealed_password) != sealed_password:
            self.leases.release(leases)
        elif self.failover.hand_off(job_id):
            events.job_passed_on(cause=cause)
            self.leases.release(leases)
        elif not isinstance(cause, WrongKey) and self.ledger.is_unattended(job_id):
            # Nobody would send it again, so its chunks are claimed anew, and go on waiting.
            is_refusal = not isinstance(cause, DatabaseUnavailable)
            self.leases.release(leases, job_pause=timers.refusal_pause if is_refusal else 0)
        else:
            self.ledger.cut_short(job_id, Outcome.DATABASE_ERROR, str(cause))


def require_masters_settings(settings: Settings, master: str, options: JobOptions) -> None:
    """Raises DatabaseUnusable if this member of a cluster lacks the settings of a job's master.

    It would otherwise fill the top level's table of videos, or send the top level's callback.
    """
    own = settings.master.get(master)
    lacking = set(options.get("own_settings", ())).difference(own.given if own else ())
    if lacking and settings.in_cluster:
        raise DatabaseUnusable(
            f"a node lacks {', '.join(sorted(lacking))} under [master.{master}]; "
            "give every node the front's settings"
        )

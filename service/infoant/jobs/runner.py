"""Runs one process's lanes and callbacks, and keeps the ledger's clocks: leases and deadlines."""

from infoant import events
from infoant.jobs.chore import POLL_SECONDS, Chore
from infoant.jobs.courier import Courier
from infoant.jobs.lane import Lane
from infoant.jobs.leases import Leases
from infoant.jobs.ledger import Ledger
from infoant.jobs.recording import Recorder
from infoant.jobs.shift import Shift, Workshop
from infoant.jobs.suspects import Trials
from infoant.jobs.vault import Vault
from infoant.sql.database import Database

_RENEW_SECONDS = 1
_PRUNE_SECONDS = 5


class Runner:
    def __init__(
        self,
        database: Database,
        ledger: Ledger,
        vault: Vault,
        courier: Courier,
        *,
        keep_seconds: float,
    ) -> None:
        self._courier = courier
        self._lanes: list[Lane] = []
        self._posting = Chore("sending callbacks", self._post, every=POLL_SECONDS)
        self._chores = [
            self._posting,
            Chore("keeping deadlines", self._expire, every=POLL_SECONDS),
            Chore("renewing leases", self._renew, every=_RENEW_SECONDS),
            Chore("pruning jobs", lambda: ledger.prune(keep_seconds), every=_PRUNE_SECONDS),
        ]
        self.shop = Workshop(
            ledger, vault, Leases(database), Recorder(database), Trials(database), self.wake
        )

    def start(self, lanes: list[Lane]) -> None:
        self._lanes = lanes
        self._chores = [*(lane.chore for lane in lanes), *self._chores]
        with events.surviving("looking for abandoned work"):
            self.shop.leases.expire_dead_neighbours()
        for chore in self._chores:
            chore.start()

    def wake(self) -> None:
        """The ledger has just changed, so there is no need to wait for the next poll."""
        self._posting.wake()
        for lane in self._lanes:
            lane.chore.wake()

    def stop(self) -> None:
        """Hands all work back to the ledger, for another process to go on with at once."""
        for chore in self._chores:
            chore.stop()
        shifts = self._shifts()
        for shift in shifts:
            shift.stop()
        with events.surviving("handing work on"):
            self.shop.leases.release([lease for shift in shifts for lease in shift.leases])
            self._courier.hand_over(grace=1)

    def _shifts(self) -> list[Shift]:
        return [shift for lane in self._lanes for shift in lane.shifts]

    def _post(self) -> None:
        self._courier.dispatch(when_done=self._posting.wake)

    def _expire(self) -> None:
        if self.shop.ledger.expire_overdue():
            self.wake()

    def _renew(self) -> None:
        holders = {lease: shift for shift in self._shifts() for lease in shift.leases}
        for lease in self.shop.leases.renew(holders):
            holders[lease].forget(lease)
        self._courier.renew()

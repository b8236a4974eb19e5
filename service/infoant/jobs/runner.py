"""Runs one process's lanes and callbacks, and keeps the ledger's clocks: leases and deadlines."""

from infoant import events
from infoant.jobs.chore import POLL_SECONDS, Chore
from infoant.jobs.courier import Courier
from infoant.jobs.lane import Lane
from infoant.jobs.shift import Shift, Workshop

_RENEW_SECONDS = 1
_PRUNE_SECONDS = 5


class Runner:
    def __init__(
        self,
        shop: Workshop,
        courier: Courier,
        lanes: list[Lane],
        chores: list[Chore],
        *,
        keep_seconds: float,
    ) -> None:
        """`chores` are the process's others, which start and stop with these."""
        self._shop = shop
        self._courier = courier
        self._lanes = lanes
        self._posting = Chore("sending callbacks", self._post, every=POLL_SECONDS)
        self._others = chores
        self._chores = [
            *(lane.chore for lane in lanes),
            self._posting,
            Chore("keeping deadlines", self._expire, every=POLL_SECONDS),
            Chore("renewing leases", self._renew, every=_RENEW_SECONDS),
            Chore("pruning jobs", lambda: shop.ledger.prune(keep_seconds), every=_PRUNE_SECONDS),
        ]

    def start(self) -> None:
        with events.surviving("looking for abandoned work"):
            self._shop.leases.expire_dead_neighbours()
        for chore in (*self._others, *self._chores):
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
            self._shop.leases.release([lease for shift in shifts for lease in shift.leases])
            self._courier.hand_over(grace=1)
        for chore in self._others:
            chore.stop()

    def _shifts(self) -> list[Shift]:
        return [shift for lane in self._lanes for shift in lane.shifts]

    def _post(self) -> None:
        self._courier.dispatch(when_done=self._posting.wake)

    def _expire(self) -> None:
        if self._shop.ledger.expire_overdue():
            self.wake()

    def _renew(self) -> None:
        holders = {lease: shift for shift in self._shifts() for lease in shift.leases}
        for lease in self._shop.leases.renew(holders):
            holders[lease].forget(lease)
        self._courier.renew()

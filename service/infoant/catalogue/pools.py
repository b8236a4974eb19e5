"""A bounded cache of connection pools, one for each database and login."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TypeVar

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import check_catalogue
from infoant.catalogue.engines import build_engine, embedded_path, embedded_paths
from infoant.catalogue.errors import NoCatalogue, NotShared
from infoant.catalogue.layout import Layout
from infoant.catalogue.logins import LoginThrottle
from infoant.catalogue.target import EMBEDDED, SQLITE_FILE, Target
from infoant.core import events
from infoant.core.errors import DatabaseUnusable
from infoant.core.files import make_private_folder
from infoant.core.settings import Settings
from infoant.core.timers import timers
from infoant.net.guards import ANYWHERE, Guard

T = TypeVar("T")

MAX_POOLS = 16

_REPEAT_ERROR_SECONDS = 3600


class Catalogues:
    """One process's open catalogues.

    The password is part of the key, so a pool never serves a caller who has a wrong one.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        folder: Path | None,
        guard: Guard,
        file: Path | None = None,
        own: Collection[Target] = (),
        known_secrets: Callable[[Target], Collection[str]] = lambda _: (),
    ) -> None:
        """`guard` limits the hosts that masters name. The operator's `own` databases are exempt.

        With a `file`, every embedded catalogue's name means that file.
        """
        self._file = file and Target(SQLITE_FILE, str(file))
        self._own = own
        self._repeats = events.RepeatFilter(_REPEAT_ERROR_SECONDS)
        self._settings = settings
        self._folder = folder
        self._guard = guard
        self._pools: OrderedDict[Target, Catalogue] = OrderedDict()
        # Pools whose first check is under way. Callers who arrive meanwhile share them.
        self._on_trial: dict[Target, Catalogue] = {}
        self._known_secrets = known_secrets
        self._lock = threading.Lock()

    def check(self, target: Target, *, reading: bool = False) -> Catalogue:
        """Makes sure, now, that a job could write there, or that there is a catalogue for
        `reading`. Raises DatabaseUnusable within 10 s.
        """
        step = partial(check_catalogue, create=not reading, writable=not reading)
        return self.check_with(target, step, reading=reading, must_exist=reading)[0]

    def check_with(
        self,
        target: Target,
        step: Callable[[Catalogue], T],
        *,
        reading: bool = False,
        must_exist: bool = False,
    ) -> tuple[Catalogue, T]:
        """As `check`, by another `step`. Returns the step's answer too."""

        def confirm_and_check(catalogue: Catalogue) -> T:
            catalogue.confirm_login()
            return step(catalogue)

        catalogue = cached = self._cached(target)
        try:
            if must_exist:
                self.require_file(target)
            catalogue = cached or self._try_out(target)
            catalogue.logins.clear()  # the caller may just have mended the login
            answer = catalogue.try_once(confirm_and_check, timers.database_check)
        except DatabaseUnusable as error:
            if catalogue and catalogue.gate.upgrade:
                self._keep(catalogue)
            elif catalogue and not cached:
                self._discard(catalogue)
            if not (reading or isinstance(error, NotShared)):  # those errors reach the caller
                self._log_failure(target, error)
            raise
        self._repeats.reset(target)
        self._drop_refused(target)
        if not (reading and cached):
            events.db_connected(database=target)
        # after the check, so that a failed login evicts no working pool
        return self._keep(catalogue), answer

    def _try_out(self, target: Target) -> Catalogue:
        built = self._on_trial.get(target) or self.build(target)
        with self._lock:
            return self._pools.get(target) or self._on_trial.setdefault(target, built)

    def _discard(self, catalogue: Catalogue) -> None:
        with self._lock:
            self._on_trial.pop(catalogue.target, None)
        catalogue.close()

    def _drop_refused(self, working: Target) -> None:
        """Closes the pools whose password the server refuses, now that it has taken another."""
        for catalogue in self.in_use():
            if catalogue.logins.was_refused and catalogue.target.key == working.key:
                with self._lock:
                    self._pools.pop(catalogue.target, None)
                catalogue.close()

    def _log_failure(self, target: Target, error: DatabaseUnusable) -> None:
        """Logs a failed check. For one of `own`, which watches check often, only once an hour."""
        if target not in self._own or self._repeats.allows(target):
            events.db_connect_failed(database=target, cause=error)

    def require_file(self, target: Target) -> None:
        """Refuses a missing file, which SQLite would create for a mistyped name."""
        if not (
            target.host or (path := embedded_path(self._folder, self._place_of(target))).exists()
        ):
            raise NoCatalogue(f"there is no catalogue at {path}")

    def get(self, target: Target) -> Catalogue:
        """The catalogue of a job that has been accepted.

        It connects, and passes the gate, at its first use.
        """
        # The operator may have changed the password of one of `own` since the job was accepted.
        target = next((each for each in self._own if each.key == target.key), target)
        return self._cached(target) or self._keep(self._try_out(target))

    def local_and_own(self) -> list[Catalogue]:
        """The embedded catalogues and the operator's own, where they exist.

        Raises DatabaseUnusable if one cannot be read.
        """
        files = embedded_paths(self._folder) if self._folder else []
        found = []
        for target in dict.fromkeys([*(Target(EMBEDDED, each.stem) for each in files), *self._own]):
            try:
                found.append(self.check(target, reading=True))
            except NoCatalogue:
                continue
            except DatabaseUnusable as error:
                raise DatabaseUnusable(f"{target}: {error}") from None
        return found

    def build(self, target: Target) -> Catalogue:
        """A new pool, outside the cache."""
        if target.type == EMBEDDED and self._folder:
            try:
                make_private_folder(self._folder)
            except OSError as error:
                raise DatabaseUnusable(f"cannot make {self._folder}: {error.strerror}") from None
        guard = ANYWHERE if target in self._own else self._guard
        settings = self._settings
        logins = LoginThrottle()
        engine = build_engine(
            self._place_of(target), settings, folder=self._folder, guard=guard, logins=logins
        )
        events.db_pool(database=target)
        layout = Layout.of(target, settings)
        return Catalogue(
            target,
            engine,
            layout,
            logins,
            settings,
            known_secrets=partial(self._known_secrets, target),
        )

    def _place_of(self, target: Target) -> Target:
        return self._file if self._file and target.type == EMBEDDED else target

    def outage_of(self, target: Target) -> str:
        """Why the latest transaction there had to wait, or ""."""
        outages = (each.outage for each in self.in_use() if each.target.key == target.key)
        return next(filter(None, outages), "")

    def outages(self) -> dict[str, str]:
        return {str(each.target): each.outage for each in self.in_use() if each.outage}

    def in_use(self) -> list[Catalogue]:
        with self._lock:
            return list(self._pools.values())

    def close(self) -> None:
        with self._lock:
            catalogues = list(self._pools.values())
            self._pools = OrderedDict()
        for catalogue in catalogues:
            catalogue.close()

    def _cached(self, target: Target) -> Catalogue | None:
        with self._lock:
            if target in self._pools:
                self._pools.move_to_end(target)
            return self._pools.get(target)

    def _keep(self, catalogue: Catalogue) -> Catalogue:
        """Caches a catalogue, or returns the one that another thread has cached meanwhile."""
        with self._lock:
            self._on_trial.pop(catalogue.target, None)
            kept = self._pools.setdefault(catalogue.target, catalogue)
            spare = self._pools.popitem(last=False)[1] if len(self._pools) > MAX_POOLS else None
        if kept is not catalogue:
            catalogue.close()
        if spare:
            spare.close()
        return kept

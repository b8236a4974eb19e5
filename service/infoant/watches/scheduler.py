"""Starts each recurring task when it is due, on a thread of its own, unless another process has."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from infoant.core import events
from infoant.core.errors import InfoantError, Superseded
from infoant.core.threads import start_thread
from infoant.core.timers import timers
from infoant.net.errors import Cancelled
from infoant.watches.schedules import ClaimedRun, ScheduleReport, Schedules, State, change_claimed

TICK_SECONDS = 0.25

_REPEAT_ERROR_SECONDS = 3600


class Run:
    """One run of a task. Its methods raise Superseded once it should stop."""

    def __init__(self, schedules: Schedules, claim: ClaimedRun) -> None:
        self.claim = claim
        self.stopped = threading.Event()
        self._schedules = schedules

    @property
    def state(self) -> State:
        """As the last run left it."""
        return self.claim.state

    def save(self, **changes: object) -> None:
        """Stores the run's `state` for the next run, or its `result` so far."""
        self._schedules.change(self.claim, **changes)

    def save_with_job(self, changes: State, connection: Connection, _job_id: int) -> None:
        change_claimed(connection, self.claim, **changes)

    def pause(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise Superseded


class Task(NamedTuple):
    """Something that runs again and again."""

    every: float
    run: Callable[[Run], str]  # gives the result in words, or "" if there was nothing to do


class Scheduler:
    """One process's runs of the recurring tasks."""

    def __init__(self, schedules: Schedules, tasks: Mapping[str, Task]) -> None:
        self._schedules = schedules
        self._tasks = tasks
        self._runs: dict[str, tuple[Run, threading.Thread]] = {}  # changed only by `tick`
        self._renew_at = 0.0
        self._has_failed: set[str] = set()  # the tasks that have failed in this process
        self._repeats = events.RepeatFilter(_REPEAT_ERROR_SECONDS)

    def tick(self) -> None:
        """Renews the leases of the runs under way, and starts the runs that are due."""
        self._runs = {name: each for name, each in self._runs.items() if each[1].is_alive()}
        if time.monotonic() > self._renew_at:
            self._renew_at = time.monotonic() + timers.lease_renewal
            for run, _ in self._runs.values():
                if not self._schedules.renew(run.claim):
                    run.stopped.set()
        for name, last in self._schedules.reports(self._tasks.keys() - self._runs.keys()).items():
            is_due = not last.is_running and last.due_at(self._tasks[name].every) <= time.time()
            if is_due and (claim := self._schedules.claim(last)):
                run = Run(self._schedules, claim)
                self._runs[name] = run, start_thread(partial(self._execute, run, last), "watch")

    def hand_over(self) -> None:
        for run, _ in self._runs.values():
            run.stopped.set()
            self._schedules.release(run.claim)

    def _execute(self, run: Run, last: ScheduleReport) -> None:
        """Runs a task on this thread, and records how it ended."""
        name = last.name
        result = ""
        error = ""
        try:
            result = self._tasks[name].run(run)
        except (Superseded, Cancelled):
            return
        except InfoantError as failure:
            error = str(failure)
        except Exception as failure:
            error = events.unexpected(failure, f"running the watch {name}")
        with events.surviving("ending a watch's run"), suppress(Superseded):
            self._schedules.end(run.claim, result, error)
            self._log(last, result, error)

    def _log(self, last: ScheduleReport, result: str, error: str) -> None:
        """Logs how a run ended. A cause that repeats is logged once an hour."""
        name = last.name
        if error != last.error:
            self._repeats.reset(name)
        if error:
            # Another process may have just logged the same cause.
            is_known = error == last.error and name not in self._has_failed
            self._has_failed.add(name)
            if self._repeats.allows(name) and not is_known:
                events.watch_failed(watch=name, cause=error)
            return
        if last.error:
            events.watch_recovered(watch=name)
        if result:
            events.watch_ran(watch=name, result=result)

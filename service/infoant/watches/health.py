"""Records whether each watch's jobs are failing, since a run may end before its jobs do."""

from collections.abc import Sequence

from infoant.core import events
from infoant.core.settings.watches import Watch
from infoant.jobs.ledger.job_filters import STATES, JobState
from infoant.jobs.ledger.reports import Reports
from infoant.jobs.ledger.sources import Sources
from infoant.watches.reports import JOB_FAULTS, master_of
from infoant.watches.schedules import Schedules


class JobsHealth:
    """A periodic task that stores and logs the error of each watch's jobs.

    A watch is failing while a job waits for its database, or if its last job had faults.
    """

    def __init__(
        self, watches: Sequence[Watch], schedules: Schedules, reports: Reports, sources: Sources
    ) -> None:
        self._watches = watches
        self._schedules = schedules
        self._reports = reports
        self._sources = sources

    def __call__(self) -> None:
        stored = self._schedules.reports([watch.name for watch in self._watches])
        for watch in self._watches:
            seen = stored[watch.name]
            error = self._error_of(master_of(watch))
            has_changed = self._schedules.note_jobs_error(seen, error)
            if not has_changed or seen.error:  # The scheduler has logged a run's own error.
                continue
            if not error:
                events.watch_recovered(watch=watch.name)
            elif not seen.jobs_error:
                events.watch_failed(watch=watch.name, cause=error)

    def _error_of(self, master: str) -> str:
        """Returns what is wrong with this master's jobs, or "" if nothing is."""
        for job in self._reports.jobs(STATES["unfinished"], master=master, limit=1):
            outage = self._sources.outage_of(job.database)
            if outage:
                return f"its jobs wait for {job.database}: {outage}"
        for job in self._reports.jobs(master=master, state=JobState.FINISHED, limit=1):
            if any(job.progress.counts[outcome] for outcome in JOB_FAULTS):
                return f"its last job failed. {job.progress.message}"
        return ""

"""`infoant watch`: lists the service's watches, or runs one now."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from difflib import get_close_matches

import click

from infoant.cli.common import json_option, quiet_settings
from infoant.cli.output import note, plain, print_json, print_table
from infoant.cli.service import on_stop_signals
from infoant.core.errors import InfoantError, UsageError
from infoant.core.files import try_lock
from infoant.core.settings import Settings
from infoant.core.settings.watches import Watch
from infoant.core.text import counted
from infoant.jobs.ledger.reports import JobReport, Reports
from infoant.jobs.work import Outcome
from infoant.server.bootstrap import open_job_ledger
from infoant.server.paths import Paths
from infoant.server.secret_key import existing_vault
from infoant.server.serving import child_service
from infoant.watches.reports import JOB_FAULTS, WatchReport, check_watch, master_of, watch_reports
from infoant.watches.schedules import ScheduleReport, Schedules

_POLL_SECONDS = 0.1
_START_SECONDS = 20
_JOBS_SHOWN = 100
_FAULTS = (*JOB_FAULTS, Outcome.CANCELLED)


@click.command("watch")
@click.option("--run", "name", metavar="NAME", help="Run this one now, and wait for its jobs.")
@json_option
def command(name: str | None, as_json: bool) -> None:
    """List the watches in infoant.toml, with their last and next runs."""
    settings = quiet_settings()
    paths = Paths.within(settings.data_dir)
    paths.create()
    for watch in settings.watch:
        check_watch(watch)
    if name is not None:
        _run(settings, paths, _named(settings, name), as_json=as_json)
        return
    reports = watch_reports(settings, Schedules(open_job_ledger(settings, paths)))
    if as_json:
        print_json(list(map(_fields, reports)))
    elif reports:
        headers = ("=name", "source", "=state", "=last run", "=next run", "result")
        print_table(map(_row, reports), headers)
    if not reports:
        note("There are no watches; add a [[watch]] to infoant.toml.")
    elif not _is_served(settings, paths):
        note("They run only while `infoant serve` does, and it is not running.")


def _named(settings: Settings, name: str) -> Watch:
    """Returns the watch with this name. Raises UsageError, with a suggestion, if there is none."""
    by_name = {each.name: each for each in settings.watch}
    if name not in by_name:
        close = get_close_matches(name, by_name, 1)
        hint = (
            f"did you mean {close[0]}?" if close else f"there are: {', '.join(by_name) or 'none'}"
        )
        raise UsageError(f"there is no watch {plain(name)}; {hint}")
    return by_name[name]


def _is_served(settings: Settings, paths: Paths) -> bool:
    """Returns whether a service is running.

    A cluster is assumed to, since its fronts may be on other machines.
    """
    if settings.in_cluster:
        return True
    lock = try_lock(paths.service_lock)
    if not lock:
        return True
    lock.close()
    return False


def _run(settings: Settings, paths: Paths, watch: Watch, *, as_json: bool) -> None:
    """Has the service run a watch now, and prints the result.

    If no service is running, one is started for the purpose.
    """
    if watch.dht:
        raise UsageError(f"{watch.name} runs all the time in the service; see `infoant harvest`")
    database = open_job_ledger(settings, paths)
    began = time.time()
    schedules = Schedules(database)
    reports = Reports(database, existing_vault(settings, paths.secret_key))
    fence = schedules.request(watch.name)
    with ExitStack() as stack:
        if not _is_served(settings, paths):
            database.engine.dispose()  # Connections must not be shared with the forked service.
            alone = {"watch": (watch,), "trackers": ()}
            stack.enter_context(child_service(settings.model_copy(update=alone), paths))
            on_stop_signals()
        last = _wait_for_run(lambda: schedules.reports([watch.name])[watch.name], fence)
        jobs = _wait_for_jobs(reports, master_of(watch), began, last.ended_at or began)
    report = WatchReport.of(watch, last)
    if as_json:
        print_json(_fields(report))
    elif not last.error:
        click.echo(plain(f"{watch.name}: {report.result}"))
        if watch.hashes:
            for job in jobs:
                click.echo(plain(f"  {_job_in_words(job)}"))
    if last.error:
        raise InfoantError(plain(f"{watch.name}: {last.error}"))
    failed = sum(job.progress.counts[outcome] for job in jobs for outcome in _FAULTS)
    if failed:
        raise InfoantError(f"{watch.name}: {counted(failed, 'item')} failed")


def _job_in_words(job: JobReport) -> str:
    has_faults = any(job.progress.counts[each] for each in _FAULTS)
    return job.progress.message if has_faults else job.progress.summary


def _wait_for_run(look: Callable[[], ScheduleReport], after_fence: int) -> ScheduleReport:
    """Returns the report of the first run to end that started after the fence `after_fence`."""
    give_up_at = time.monotonic() + _START_SECONDS
    while True:
        last = look()
        if last.fence > after_fence and last.ended_at:
            return last
        if last.is_running:
            give_up_at = time.monotonic() + _START_SECONDS
        elif time.monotonic() > give_up_at:
            raise InfoantError(
                f"no service runs {last.name}; has it been restarted since that was added?"
            )
        time.sleep(_POLL_SECONDS)


def _wait_for_jobs(reports: Reports, master: str, since: float, until: float) -> list[JobReport]:
    """Returns the jobs accepted between two times, once they and all earlier ones have ended."""
    while True:
        latest = reports.jobs(master=master, limit=_JOBS_SHOWN)
        jobs = [each for each in reversed(latest) if each.accepted_at <= until]
        if all(each.finished_at for each in jobs):
            return [each for each in jobs if each.accepted_at >= since]
        time.sleep(_POLL_SECONDS)


def _fields(report: WatchReport) -> dict[str, object]:
    return {
        "name": report.name,
        "kind": report.kind,
        "source": report.source,
        "database": report.database,
        "every": report.every,
        "state": report.state,
        "lastRun": _moment(report.last.started_at),
        "nextRun": _moment(report.next_at),
        "result": report.result or None,
        "error": report.error or None,
    }


def _row(report: WatchReport) -> tuple[object, ...]:
    last = _moment(report.last.started_at)
    upcoming = _moment(report.next_at)
    outcome = report.error or report.result
    return report.name, report.source, report.state, last or "never", upcoming, outcome


def _moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None

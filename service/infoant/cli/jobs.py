"""`infoant jobs`: lists, shows and cancels the jobs in the ledger."""

from typing import Any

import click

from infoant.cli.common import json_option, quiet_settings
from infoant.cli.output import note, plain, print_json, print_table
from infoant.core.errors import InfoantError, UsageError
from infoant.jobs.ledger.completion import cancel as cancel_job
from infoant.jobs.ledger.job_filters import JobState
from infoant.jobs.ledger.reports import JobReport, Reports
from infoant.server.bootstrap import open_job_ledger
from infoant.server.paths import Paths
from infoant.server.secret_key import existing_vault
from infoant.soap.types import status_values

_HEADERS = (
    ">session",
    "master",
    "state",
    ">status",
    ">done",
    ">failed",
    "callback",
    "accepted",
    "database",
)


@click.command("jobs")
@click.argument("session_id", type=click.IntRange(-(2**63), 2**63 - 1), required=False)
@click.option("--master", help="Only this master's jobs.")
@click.option(
    "--state", type=click.Choice([str(each) for each in JobState]), help="Only jobs in this state."
)
@click.option(
    "--limit",
    type=click.IntRange(1, 10**6),
    default=50,
    show_default=True,
    metavar="N",
    help="How many to list.",
)
@click.option("--cancel", is_flag=True, help="Cancel the job SESSION_ID.")
@json_option
def command(
    session_id: int | None,
    master: str | None,
    state: str | None,
    limit: int,
    cancel: bool,
    as_json: bool,
) -> None:
    """List the ledger's jobs, newest first, or show or cancel one."""
    if cancel and session_id is None:
        raise click.UsageError("--cancel needs a SESSION_ID")
    settings = quiet_settings()
    paths = Paths.within(settings.data_dir)
    if not (settings.in_cluster or paths.ledger.exists()):
        raise InfoantError(
            f"there is no job ledger at {paths.ledger}; is INFOANT_DATA_DIR that of the service?"
        )
    database = open_job_ledger(settings, paths)
    reports = Reports(database, existing_vault(settings, paths.secret_key))
    found = reports.jobs(
        master=master, session_id=session_id, state=JobState(state) if state else None, limit=limit
    )
    if session_id is None:
        _list(found, as_json)
        return

    if not found:
        raise InfoantError(f"there is no job {session_id}")
    masters = sorted({report.master for report in found})
    if len(masters) > 1:
        names = ", ".join(each or "'' (from before tokens)" for each in masters)
        raise UsageError(
            f"several masters have a job {session_id}; pick one with --master: {names}"
        )
    if cancel and found[0].finished_at:
        note("It has finished already, so nothing was cancelled.")
    elif cancel:
        cancel_job(database, found[0].id, "cancelled by the operator")
    _show(reports, reports.job(found[0].id), as_json)


def _list(found: list[JobReport], as_json: bool) -> None:
    if as_json:
        print_json([{"master": report.master} | status_values(report) for report in found])
    elif not found:
        click.echo("No jobs.")
    else:
        print_table(map(_row, found), _HEADERS)


def _row(report: JobReport) -> tuple[object, ...]:
    return (
        report.session_id,
        report.master,
        report.state,
        report.status,
        f"{report.progress.counts.total():,}/{report.progress.total:,}",
        f"{report.progress.failed:,}",
        report.callback_state,
        plain(status_values(report)["acceptedAt"]),
        report.database,
    )


def _show(reports: Reports, report: JobReport, as_json: bool) -> None:
    values = {"master": report.master} | status_values(report, reports.failures(report))
    if as_json:
        print_json(values)
        return
    failures: Any = values.pop("failures")
    print_table((name, value) for name, value in values.items() if value not in (None, ""))
    if failures:
        click.echo()
        print_table((list(each.values()) for each in failures), ("=item", "=outcome", "reason"))

"""The list of jobs, a job's page, and what can be done to a job."""

from collections.abc import Callable

from flask import Blueprint, abort, redirect, render_template, request, url_for
from werkzeug import Response

from infoant.api.service import Call
from infoant.errors import InfoantError
from infoant.ledger.reports import JobReport, JobState
from infoant.util.validation import one_of
from infoant.web.console.context import context, visible_master
from infoant.web.console.paging import Paging
from infoant.work import Outcome

pages = Blueprint("jobs", __name__, url_prefix="/jobs")

_JOB = "/<int(max=2147483647):job_id>"

Answer = Response | tuple[str, int]


@pages.get("")
def index() -> str:
    state, paging = one_of("state", request.args.get("state", ""), list(JobState)), Paging.asked(25)
    jobs = context().service.reports.jobs(
        master=visible_master(),
        state=JobState(state) if state else None,
        offset=paging.offset,
        limit=paging.size + 1,
    )
    return render_template("jobs.html", jobs=jobs, paging=paging, states=JobState, state=state)


@pages.get(_JOB)
def show(job_id: int, problem: str = "") -> str:
    job, paging = _job(job_id), Paging.asked(50)
    failed = job.progress.failed + job.progress.pages_failed
    outcome = request.args.get("outcome", "failed" if failed else "all")
    call = Call(context().service, job.master)
    return render_template(
        "job.html",
        job=job,
        problem=problem,
        failed=failed,
        can_retry=job.finished_at and failed > job.progress.counts[Outcome.INVALID],
        asks_password=job.target.host and not _is_ours(job),
        is_latest=call.job(job.session_id).id == job.id,
        outcomes=Outcome,
        outcome=outcome,
        items=call.items(job, "" if outcome == "all" else outcome, paging.offset, paging.size + 1),
        paging=paging,
    )


@pages.post(f"{_JOB}/cancel")
def cancel(job_id: int) -> Answer:
    return _act(job_id, lambda call, job: call.stop(job, "cancelled by the operator"))


@pages.post(f"{_JOB}/resend")
def resend(job_id: int) -> Answer:
    return _act(job_id, lambda call, job: call.resend(job, _login()), done="resent")


@pages.post(f"{_JOB}/retry")
def retry(job_id: int) -> Answer:
    def again(call: Call, job: JobReport) -> JobReport:
        password = context().target.password if _is_ours(job) else request.form.get("password", "")
        return call.retry(job, password, call_back="call_back" in request.form, login=_login())

    return _act(job_id, again)


def _act(
    job_id: int, action: Callable[[Call, JobReport], JobReport | None], done: str | None = None
) -> Answer:
    job = _job(job_id)
    try:
        job = action(Call(context().service, job.master), job) or job
    except InfoantError as error:
        return show(job_id, problem=str(error)), 400
    return redirect(url_for("jobs.show", job_id=job.id, done=done), 303)


def _job(job_id: int) -> JobReport:
    found = context().service.reports.jobs(master=visible_master(), job_id=job_id, limit=1)
    return found[0] if found else abort(404, "There is no such job. It may have been pruned.")


def _is_ours(job: JobReport) -> bool:
    """Whether the job was submitted in the console, to the database whose login it still has."""
    return bool(job.options.get("console")) and str(job.target) == str(context().target)


def _login() -> tuple[str, str]:
    return request.form.get("callback_user", ""), request.form.get("callback_password", "")

"""The list of jobs, a job's page, and what can be done to a job."""

from collections.abc import Callable

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from werkzeug import Response

from infoant.api.service import Call, count_to_retry
from infoant.core.errors import InfoantError
from infoant.core.text import storable
from infoant.core.yamlfile import one_of
from infoant.jobs.ledger.job_filters import SPANS, STATES, begun_in, ended_in, known_as
from infoant.jobs.ledger.outcomes import FAULTS
from infoant.jobs.ledger.reports import GROUPS, PENDING, JobReport
from infoant.jobs.work import Outcome
from infoant.sites import downloads, items
from infoant.torrents import crawl
from infoant.videos import crawl as video
from infoant.web.console.context import context, visible_master
from infoant.web.console.forms import Reply, request_id
from infoant.web.console.paging import Paging
from infoant.web.console.waiting import causes_of_waiting, usual_wait

pages = Blueprint("jobs", __name__, url_prefix="/jobs")

_JOB = "/<int(max=2147483647):job_id>"
_KINDS = {"torrents": [crawl.LANE], "videos": [video.LANE], "sites": [items.LANE, downloads.LANE]}


@pages.get("")
def index() -> str:
    """Shows the jobs that pass the filters."""
    asked = {name: storable(value).strip() for name, value in request.args.items()}
    choices = {"state": list(STATES), "kind": list(_KINDS), "ended": list(SPANS)}
    state, kind, span = (one_of(name, asked.get(name, ""), each) for name, each in choices.items())
    words = asked.get("q")
    reports = context().service.reports
    paging = Paging.asked(25)
    own = visible_master()
    jobs = reports.jobs(
        *([STATES[state]] if state else []),
        *([begun_in(_KINDS[kind])] if kind else []),
        *([ended_in(span)] if span else []),
        *([known_as(words.lower().removeprefix("session").strip())] if words else []),
        master=(asked.get("master") or None) if own is None else own,
        offset=paging.offset,
        limit=paging.size + 1,
    )
    choices["master"] = list(filter(None, reports.masters())) if own is None else []
    filtered = any(asked.get(name) for name in ("q", *choices))
    return render_template(
        "jobs.html", jobs=jobs, paging=paging, choices=choices, filtered=filtered
    )


@pages.get(_JOB)
def show(job_id: int, problem: str = "") -> str:
    """Shows one job with a page of its items, by default the failed ones."""
    job = _job(job_id)
    paging = Paging.asked(50)
    reports = context().service.reports
    failed = sum(job.progress.counts[each] + job.progress.pages[each] for each in FAULTS)
    outcome = request.args.get("outcome", "failed" if failed else "all")
    outcome = one_of("outcome", outcome, ["all", *Outcome, *GROUPS, PENDING])
    chosen = {"all": "", "failed": FAULTS}.get(outcome, outcome)
    return render_template(
        "job.html",
        job=job,
        problem=problem,
        failed=failed,
        to_retry=count_to_retry(job) if job.finished_at else 0,
        waits_for=causes_of_waiting(job),
        usual_wait=usual_wait(job),
        asks_password=job.target.host and not _is_ours(job),
        is_latest=Call(context().service, job.master).job(job.session_id).id == job.id,
        outcomes=Outcome,
        outcome=outcome,
        items=reports.items(job.id, chosen, offset=paging.offset, limit=paging.size + 1),
        paging=paging,
    )


@pages.get(f"{_JOB}/retry")
@pages.get(f"{_JOB}/resend")
def after_a_refusal(job_id: int) -> Response:
    """Redirects to the job's page, since a refused form leaves its own address in the browser."""
    return redirect(url_for("jobs.show", job_id=job_id), 303)


@pages.post(f"{_JOB}/cancel")
def cancel(job_id: int) -> Reply:
    return _act(job_id, lambda call, job: call.stop(job, "cancelled by the operator"))


@pages.post(f"{_JOB}/resend")
def resend(job_id: int) -> Reply:
    def again(call: Call, job: JobReport) -> None:
        call.resend(job, _login(), request_id())
        flash("The callback is being sent again.", "good")

    return _act(job_id, again)


@pages.post(f"{_JOB}/retry")
def retry(job_id: int) -> Reply:
    def again(call: Call, job: JobReport) -> JobReport:
        password = context().target.password if _is_ours(job) else request.form.get("password", "")
        return call.retry(job, password, call_back="call_back" in request.form, login=_login())

    return _act(job_id, again)


def _act(job_id: int, action: Callable[[Call, JobReport], JobReport | None]) -> Reply:
    """Runs an action as the job's master, and shows the job that it returns, or else this one."""
    job = _job(job_id)
    try:
        job = action(Call(context().service, job.master), job) or job
    except InfoantError as error:
        return show(job_id, problem=str(error)), 400
    return redirect(url_for("jobs.show", job_id=job.id), 303)


def _job(job_id: int) -> JobReport:
    """Returns the job if this visitor may see it, and aborts with 404 otherwise."""
    found = context().service.reports.jobs(master=visible_master(), job_id=job_id, limit=1)
    return found[0] if found else abort(404, "There is no such job. It may have been pruned.")


def _is_ours(job: JobReport) -> bool:
    """Returns whether the console submitted the job to its own database, so has the password."""
    return bool(job.options.get("console")) and str(job.target) == str(context().target)


def _login() -> tuple[str, str]:
    """Returns the callback's user and password, as the form gives them."""
    return request.form.get("callback_user", ""), request.form.get("callback_password", "")

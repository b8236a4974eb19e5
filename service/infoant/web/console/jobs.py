"""The list of jobs, a job's page, and what can be done to a job."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from werkzeug import Response

from infoant.api.service import Call, count_to_retry
from infoant.core.errors import InfoantError
from infoant.core.text import storable
from infoant.core.yamlfile import one_of
from infoant.jobs.ledger.job_filters import SPANS, STATES, begun_in, ended_in, known_as, not_after
from infoant.jobs.ledger.outcomes import FAULTS
from infoant.jobs.ledger.reports import PENDING, READ, JobReport
from infoant.jobs.work import Outcome
from infoant.sites import downloads, items
from infoant.torrents import crawl
from infoant.videos import crawl as video
from infoant.web.console.actions import Done, acts_once
from infoant.web.console.context import context, visible_master
from infoant.web.console.forms import Reply
from infoant.web.console.paging import Paging
from infoant.web.console.waiting import causes_of_waiting, usual_wait

pages = Blueprint("jobs", __name__, url_prefix="/jobs")

_JOB = "/<int(max=2147483647):job_id>"
_KINDS = {"torrents": [crawl.LANE], "videos": [video.LANE], "sites": [items.LANE, downloads.LANE]}
_TABS = [READ, *Outcome, PENDING]


@pages.app_template_global()
def last_retry(job: JobReport) -> JobReport | None:
    return context().service.reports.last_retry(job)


@pages.get("")
def index() -> str:
    """Shows the jobs that pass the filters."""
    asked = {name: storable(value).strip() for name, value in request.args.items()}
    choices = {"state": list(STATES), "kind": list(_KINDS), "ended": list(SPANS)}
    state, kind, span = (one_of(name, asked.get(name, ""), each) for name, each in choices.items())
    words = asked.get("q")
    reports = context().service.reports
    paging = Paging.asked(25)
    # Later pages count from the first page's top job, so that new jobs do not shift them.
    top = request.args.get("top", 0, int) if paging.number > 1 else 0
    own = visible_master()
    jobs = reports.jobs(
        *([STATES[state]] if state else []),
        *([begun_in(_KINDS[kind])] if kind else []),
        *([ended_in(span)] if span else []),
        *([known_as(words.lower().removeprefix("session").strip())] if words else []),
        *([not_after(top)] if 0 < top < 2**31 else []),
        master=(asked.get("master") or None) if own is None else own,
        offset=paging.offset,
        limit=paging.size + 1,
    )
    if jobs and paging.number == 1:
        paging = paging._replace(pinned={"top": jobs[0].id})
    choices["master"] = list(filter(None, reports.masters())) if own is None else []
    filtered = any(asked.get(name) for name in ("q", *choices))
    return render_template(
        "jobs.html", jobs=jobs, paging=paging, choices=choices, filtered=filtered
    )


@pages.get(_JOB)
def show(job_id: int, problem: str = "") -> str:
    """Shows one job with a page of its items, by default the failed ones."""
    job = _job(job_id)
    counts = job.rows_by_outcome
    failed = sum(counts[each] for each in FAULTS)
    outcome = request.args.get("outcome") or ("failed" if failed else "all")
    outcome = one_of("outcome", outcome, ["all", "failed", *_TABS])
    # The tab is pinned, since the default one changes with a running job's first failure.
    paging = Paging.asked(50, outcome=outcome)
    chosen = {"all": "", "failed": FAULTS}.get(outcome, outcome)
    tabs = {"all": counts.total(), "failed": failed} | {each: counts[each] for each in _TABS}
    items = context().service.reports.items(
        job.id, chosen, offset=paging.offset, limit=paging.size + 1, all_pages=True
    )
    return render_template(
        "job.html",
        job=job,
        problem=problem,
        failed=failed,
        to_retry=count_to_retry(job) if job.finished_at else 0,
        waits_for=causes_of_waiting(job),
        usual_wait=usual_wait(job),
        asks_password=job.target.host and not _is_ours(job),
        is_latest=_call(job).job(job.session_id).id == job.id,
        tabs={name: count for name, count in tabs.items() if count or name in ("all", outcome)},
        outcome=outcome,
        items=items,
        paging=paging,
    )


@pages.get(f"{_JOB}/retry")
@pages.get(f"{_JOB}/resend")
def after_a_refusal(job_id: int) -> Response:
    """Redirects to the job's page, since a refused form leaves its own address in the browser."""
    return redirect(url_for("jobs.show", job_id=job_id), 303)


@pages.post(f"{_JOB}/cancel")
@acts_once
def cancel(job_id: int) -> Done:
    job = _job(job_id)
    _call(job).stop(job, "cancelled by the operator")
    is_cancelled = _job(job_id).progress.causes.get(Outcome.CANCELLED)
    if job.finished_at or not is_cancelled:
        return Done(
            _address_of(job), "The job had ended already, so nothing was cancelled.", "warn"
        )
    return Done(_address_of(job), "Cancelled the job.")


@pages.post(f"{_JOB}/resend")
@acts_once
def resend(job_id: int) -> Done | Reply:
    """Sends the callback again, with the login in the form if it has one."""
    job = _job(job_id)
    try:
        _call(job).resend(job, _login())
    except InfoantError as error:
        return show(job_id, problem=str(error)), 400
    return Done(_address_of(job), "Queued the callback again. Its attempts show how that went.")


@pages.post(f"{_JOB}/give-up")
@acts_once
def give_up(job_id: int) -> Done:
    job = _job(job_id)
    if context().service.ledger.give_up_callback(job.id, "given up by the operator"):
        return Done(_address_of(job), "Gave the callback up.")
    return Done(_address_of(job), "The callback was no longer owed.", "warn")


@pages.post(f"{_JOB}/retry")
@acts_once
def retry(job_id: int) -> Done | Reply:
    """Shows the job's retry, which is made first if it has none."""
    job = _job(job_id)
    if job.retried_as:
        text = "The job had been retried already, so this form started nothing. This is that retry."
        return Done(url_for("jobs.show", job_id=job.retried_as), text, "warn")
    password = context().target.password if _is_ours(job) else request.form.get("password", "")
    try:
        new = _call(job).retry(job, password, call_back="call_back" in request.form, login=_login())
    except InfoantError as error:
        return show(job_id, problem=str(error)), 400
    return Done(_address_of(new), "Started this retry.")


def _call(job: JobReport) -> Call:
    """Returns the operations as the job's own master performs them."""
    return Call(context().service, job.master)


def _address_of(job: JobReport) -> str:
    return url_for("jobs.show", job_id=job.id)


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

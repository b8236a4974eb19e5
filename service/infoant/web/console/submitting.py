"""Starts a job: from pasted hashes or a file of them, or a crawl of sites."""

import io
from itertools import chain

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from werkzeug import Response

from infoant.api.hashes import crawl_items
from infoant.api.service import Call
from infoant.core.errors import BadParameter, InfoantError, UsageError
from infoant.core.settings.watches import DEFAULT_DEPTH, DEFAULT_PAGES
from infoant.core.text import counted
from infoant.jobs.work import JobOptions, NewItem
from infoant.sites.items import start_items
from infoant.sites.scope import scope_options, start_links
from infoant.torrents.hashfiles.reader import HashFile
from infoant.torrents.infohash import MAX_BATCH, batch_items
from infoant.web.console.context import context
from infoant.web.console.forms import Reply, request_id

pages = Blueprint("submitting", __name__)

_FIELD_NAMES = {
    "startUrls": "“Start pages”",
    "maxDepth": "“Depth”",
    "maxPages": "“Pages at most”",
    "allow": "“Allow”",
    "deny": "“Deny”",
}
_SITE_DEFAULTS = {"maxDepth": DEFAULT_DEPTH, "maxPages": DEFAULT_PAGES}


@pages.get("/submit")
def form(problem: str = "") -> str:
    return render_template("submit.html", problem=problem, most=MAX_BATCH)


@pages.post("/submit")
def submit() -> Reply:
    try:
        files = _given()
        if len(hashes := batch_items(chain(*files))) > MAX_BATCH:
            raise UsageError(f"that is over {MAX_BATCH:,} hashes; send them with infoant crawl")
        if not hashes:
            raise UsageError(f"{files[0].name} holds no infohash: it is empty, or all comments")
        # They end as `invalid`, and so are listed among the job's failures.
        mistyped = chain(*(each.near_misses for each in files))
        hashes += [f"line {at}: {miss.text} ({miss.cause})" for at, miss in mistyped]
        response = _start(crawl_items(hashes), JobOptions())
    except InfoantError as error:
        return form(str(error)), 400
    for each in files:
        if each.lines_without_hash:
            lines, first = counted(each.lines_without_hash, "line"), each.first_line_without_hash
            flash(f"In {each.name[:100]}, {lines} held no hash; the first is line {first}.", "warn")
    return response


@pages.get("/submit/site")
def site_form(problem: str = "") -> str:
    return render_template("submit_site.html", problem=problem, usual=_SITE_DEFAULTS)


@pages.post("/submit/site")
def submit_site() -> Reply:
    try:
        starts = start_links(request.form.get("startUrls", "").split())
        limits = _number("maxDepth"), _number("maxPages")
        patterns = _lines("allow"), _lines("deny")
        options = scope_options(starts, *limits, *patterns, sitemaps="sitemaps" in request.form)
        return _start(start_items(starts, options), options)
    except BadParameter as error:
        return site_form(f"{_FIELD_NAMES.get(error.name, error.name)} {error.problem}"), 400
    except InfoantError as error:
        return site_form(str(error)), 400


def _start(items: list[NewItem], options: JobOptions) -> Response:
    session_id = int(request_id(str(options), *(item.text for item in items)), 16)
    job = Call(context().service, g.master).submit(context().target, items, session_id, options)
    return redirect(url_for("jobs.show", job_id=job.id), 303)


def _given() -> list[HashFile]:
    contents = []
    if (text := request.form.get("hashes", "")).strip():
        contents.append(("the pasted text", text.encode()))
    if file := request.files.get("file"):
        contents.append((file.filename or "the file", file.read()))
    if not contents:
        raise UsageError("paste some hashes, or choose a file")
    return [HashFile(name, io.BufferedReader(io.BytesIO(content))) for name, content in contents]


def _number(name: str) -> int:
    text = request.form.get(name, "").strip() or str(_SITE_DEFAULTS[name])
    if not (text.isdecimal() and len(text) < 10):
        raise BadParameter(name, "is not a whole number")
    return int(text)


def _lines(name: str) -> list[str]:
    return list(filter(None, map(str.strip, request.form.get(name, "").splitlines())))

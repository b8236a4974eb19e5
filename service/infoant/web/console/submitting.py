"""Starts a job: from pasted hashes or a file of them, or a crawl of sites."""

import io
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from flask import Blueprint, g, redirect, render_template, request, url_for
from werkzeug import Response

from infoant.api.hashes import crawl_items, crawl_options
from infoant.api.service import Call
from infoant.core.errors import BadParameter, InfoantError, UsageError
from infoant.core.request_model import Input, soap_name
from infoant.core.text import counted, shorten
from infoant.jobs.work import JobOptions, NewItem
from infoant.sites.items import start_items
from infoant.sites.scope import CrawlRequest
from infoant.torrents.hashfiles.reader import HashFile
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.torrents.infohash import MAX_BATCH, batch_items
from infoant.torrents.payloads import payloads_of
from infoant.web.console.context import context
from infoant.web.console.forms import Reply, captions_of, request_id

pages = Blueprint("submitting", __name__)


@pages.get("/submit")
def form(problem: str = "") -> str:
    return render_template("submit.html", problem=problem, most=MAX_BATCH)


@pages.post("/submit")
def submit() -> Reply:
    """Starts a job for the pasted or uploaded hashes."""
    try:
        return _start(*_job_of(_given()))
    except InfoantError as error:
        return form(str(error)), 400


@pages.get("/submit/site")
def site_form(problem: str = "") -> str:
    return render_template("submit_site.html", problem=problem)


@pages.post("/submit/site")
def submit_site() -> Reply:
    """Starts a site crawl."""
    try:
        crawl = CrawlRequest.read(_site_values(), captions_of(CrawlRequest))
        options = crawl.job_options()
        return _start(start_items(crawl.start_urls, options), options)
    except BadParameter as error:
        return site_form(f"{error.name} {error.problem}"), 400
    except InfoantError as error:
        return site_form(str(error)), 400


def _start(items: list[NewItem], options: JobOptions) -> Response:
    """Submits a job, and redirects to its page. A form that is sent twice makes one job."""
    session_id = int(request_id(str(options), *(item.text for item in items)), 16)
    job = Call(context().service, g.master).submit(context().target, items, session_id, options)
    return redirect(url_for("jobs.show", job_id=job.id), 303)


def _job_of(files: list[HashFile]) -> tuple[list[NewItem], JobOptions]:
    """Returns the items and options that account for every line. Raises InfoantError."""
    times_named: Counter[str] = Counter()

    def sightings() -> Iterator[Sighting]:
        for sighting in chain(*(each.sightings() for each in files)):
            times_named[sighting.infohash] += 1
            if len(times_named) > MAX_BATCH:
                raise UsageError(f"that is over {MAX_BATCH:,} hashes; send them with infoant crawl")
            yield sighting

    payloads = payloads_of(sightings(), context().service.countries)
    hashes = batch_items(payloads)
    if not hashes:
        raise UsageError(f"{files[0].name} holds no infohash: it is empty, or all comments")
    options = crawl_options(payloads, keep_trying=False)
    notes = [f"{each.name}: {note}" for each in files for note in each.notes.about_values]
    repeats = times_named.total() - len(hashes)
    if repeats:
        notes.append(f"{counted(repeats, 'repeat')} of a hash that was already given")
    if notes:
        options["notes"] = notes
    # The lines that gave no hash are items too, so that the job lists them as `invalid`.
    bad_lines = [line for each in files for line in each.notes.bad_lines()]
    return crawl_items([*hashes, *bad_lines], payloads), options


def _given() -> list[HashFile]:
    """Returns the pasted text and the uploaded file as hash files.

    Raises UsageError for neither.
    """
    contents = []
    text = request.form.get("hashes", "")
    if text.strip():
        contents.append(("the pasted text", text.encode()))
    file = request.files.get("file")
    if file:
        contents.append((f"the file {shorten(file.filename or '', 80)}", file.read()))
    if not contents:
        raise UsageError("paste some hashes, or choose a file")
    return [
        HashFile(name, io.BufferedReader(io.BytesIO(content)), is_local=True)
        for name, content in contents
    ]


def _site_values() -> dict[str, object]:
    """Returns the site form's values by the fields of CrawlRequest. The form uses SOAP's names."""
    values: dict[str, object] = {}
    for field, parameter in CrawlRequest.parameters().items():
        text = request.form.get(soap_name(field), "")
        if field == "start_urls":
            values[field] = text.split()
        elif parameter.input == Input.TEXTS:
            values[field] = [line.strip() for line in text.splitlines() if line.strip()]
        elif parameter.input == Input.FLAG:
            values[field] = soap_name(field) in request.form or None
        else:
            values[field] = text
    return values

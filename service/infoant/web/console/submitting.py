"""Starts a job from pasted hashes or a file of them."""

import io
from itertools import chain

from flask import Blueprint, g, redirect, render_template, request, url_for
from werkzeug import Response

from infoant.api.hashes import crawl_items
from infoant.api.service import Call
from infoant.errors import InfoantError, UsageError
from infoant.torrents.hashfile import HashFile
from infoant.torrents.infohash import MAX_BATCH, batch_items
from infoant.web.console.context import context

pages = Blueprint("submitting", __name__)


@pages.get("/submit")
def form(problem: str = "") -> str:
    return render_template("submit.html", problem=problem, most=MAX_BATCH)


@pages.post("/submit")
def submit() -> Response | tuple[str, int]:
    try:
        files = _given()
        if len(hashes := batch_items(chain(*files))) > MAX_BATCH:
            raise UsageError(f"that is over {MAX_BATCH:,} hashes; send them with infoant crawl")
        if not hashes:
            raise UsageError(f"{files[0].name} holds no infohash: it is empty, or all comments")
        # They end as `invalid`, and so are listed among the job's failures.
        hashes += [f"line {at}: {miss.text}" for each in files for at, miss in each.near_misses]
        job = Call(context().service, g.master).submit(context().target, crawl_items(hashes))
    except InfoantError as error:
        return form(str(error)), 400
    ignored = sum(each.lines_without_hash for each in files)
    return redirect(url_for("jobs.show", job_id=job.id, ignored=ignored or None), 303)


def _given() -> list[HashFile]:
    contents = []
    if (text := request.form.get("hashes", "")).strip():
        contents.append(("the pasted text", text.encode()))
    if file := request.files.get("file"):
        contents.append((file.filename or "the file", file.read()))
    if not contents:
        raise UsageError("paste some hashes, or choose a file")
    return [HashFile(name, io.BufferedReader(io.BytesIO(content))) for name, content in contents]

"""Adds the console to the Flask application: its pages, sign-in, headers and error page."""

from collections.abc import Callable, Collection

from flask import Flask, g, render_template, request
from sqlalchemy.exc import SQLAlchemyError
from werkzeug import Response
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from infoant import __version__
from infoant.core import events
from infoant.core.errors import InfoantError, UsageError
from infoant.torrents.infohash import parse_infohash
from infoant.web.console import (
    blocks,
    catalogue,
    formats,
    forms,
    jobs,
    overview,
    pruning,
    signing_in,
    submitting,
)
from infoant.web.console.context import ONLY_OPERATORS, ConsoleContext

MAX_UPLOAD_BYTES = 16 * 2**20

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def add_console(
    app: Flask, context: ConsoleContext, sign: Callable[[str], str], *, exempt: Collection[str]
) -> None:
    """Adds the console's pages to the application.

    The console's sign-in, headers and error page apply to every request, even one for an unknown
    path, except those for the blueprints named in `exempt`, which check their own callers.
    """
    app.config.update(MAX_CONTENT_LENGTH=MAX_UPLOAD_BYTES, MAX_FORM_MEMORY_SIZE=MAX_UPLOAD_BYTES)
    app.extensions["infoant"] = context
    # Flask's own session holds only the notices that are yet to be shown.
    app.secret_key = sign("console notices")
    app.config.update(
        SESSION_COOKIE_NAME=f"{context.sign_ins.cookie_name}_notice", SESSION_COOKIE_SAMESITE="Lax"
    )
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= formats.FILTERS
    app.jinja_env.tests["infohash"] = parse_infohash
    app.jinja_env.globals |= {
        "version": __version__,
        "target": context.target,
        "new_form_id": forms.new_form_id,
        "only_operators": ONLY_OPERATORS,
    }
    for pages in (overview, jobs, submitting, catalogue, pruning, blocks, signing_in):
        app.register_blueprint(pages.pages)
    app.register_error_handler(Exception, _explain)

    @app.before_request
    def admit() -> Response | None:
        return None if request.blueprint in exempt else _admit(sign)

    @app.after_request
    def protect(response: Response) -> Response:
        if request.blueprint not in exempt:
            response.headers.update(_HEADERS)
            response.headers.setdefault("Cache-Control", "no-store")
        return response


def _admit(sign: Callable[[str], str]) -> Response | None:
    """Returns a refusal, or None if the visitor may go on. It checks a form's CSRF token too."""
    refusal = signing_in.admit()
    if refusal or "master" not in g:
        return refusal
    g.form_token = sign(f"console form of {g.master}")
    if request.method == "POST" and request.endpoint != "signing_in.sign_in":
        forms.check_token()
        events.console_used(ip=g.address, master=g.master or None, path=request.path)
    return None


def _explain(error: Exception) -> tuple[str, int]:
    """Returns the error page for an exception, with its HTTP status."""
    status = 500
    match error:
        case RequestEntityTooLarge():
            status = 413
            cause = f"That is over {MAX_UPLOAD_BYTES // 2**20} MiB. Send it with infoant crawl."
        case HTTPException():
            status = error.code or status
            cause = error.description or ""
            if not request.url_rule and status == 404:
                cause = "Nothing is here. The SOAP service is at /soap, and its WSDL at /soap?wsdl."
        case InfoantError():
            status = 400 if isinstance(error, UsageError) else 503
            cause = str(error)
        case SQLAlchemyError():
            events.unexpected(error, "using the job ledger")
            status = 503
            cause = "The job ledger cannot be used just now."
        case _:
            cause = events.unexpected(error, "showing a page")
    return render_template("error.html", status=status, cause=cause), status

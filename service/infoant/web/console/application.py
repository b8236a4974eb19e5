"""Puts the console together, and decides who gets in."""

import hmac
from collections.abc import Callable

from flask import Flask, Response, abort, g, render_template, request
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from infoant import __version__, events
from infoant.api.access import CHALLENGE, Access
from infoant.errors import InfoantError, UsageError
from infoant.torrents.infohash import parse_infohash
from infoant.web.console import catalogue, formats, jobs, overview, submitting
from infoant.web.console.context import ConsoleContext

MAX_UPLOAD_BYTES = 16 * 2**20

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def console_app(context: ConsoleContext, access: Access, sign: Callable[[str], str]) -> Flask:
    app = Flask(__package__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_UPLOAD_BYTES, MAX_FORM_MEMORY_SIZE=MAX_UPLOAD_BYTES)
    app.extensions["infoant"] = context
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= formats.FILTERS
    app.jinja_env.tests["infohash"] = parse_infohash
    app.jinja_env.globals |= {"version": __version__, "target": context.target}
    for pages in (overview, jobs, submitting, catalogue):
        app.register_blueprint(pages.pages)
    app.before_request(lambda: _admit(access, sign))
    app.after_request(_protect)
    app.register_error_handler(Exception, _explain)
    return app


def _admit(access: Access, sign: Callable[[str], str]) -> Response | None:
    caller = access.identify_visitor(request)
    if (refusal := caller.refusal) and not caller.challenge:
        events.auth_failed(ip=caller.address, cause=refusal)
    if caller.challenge or caller.wrong_token:  # or a browser would never ask again
        return Response("Sign in with a name and token\n", 401, CHALLENGE, "text/plain")
    if refusal:
        return Response(f"Refused: {refusal}\n", 403, mimetype="text/plain")

    g.master, g.is_operator = caller.master, access.is_operator(caller)
    g.form_token = sign(f"console form of {caller.master}")
    if request.method == "POST":
        if not hmac.compare_digest(request.form.get("token", "").encode(), g.form_token.encode()):
            abort(403, "This form is not from this console, or is out of date. Reload its page.")
        events.console_used(ip=caller.address, master=caller.master or None, path=request.path)
    return None


def _protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _explain(error: Exception) -> tuple[str, int]:
    status = 500
    match error:
        case RequestEntityTooLarge():
            status = 413
            cause = f"That is over {MAX_UPLOAD_BYTES // 2**20} MiB. Send it with infoant crawl."
        case HTTPException():
            status, cause = error.code or status, error.description or ""
            if not request.url_rule and status == 404:
                cause = "Nothing is here. The SOAP service is at /soap, and its WSDL at /soap?wsdl."
        case InfoantError():
            status, cause = 400 if isinstance(error, UsageError) else 503, str(error)
        case SQLAlchemyError():
            events.unexpected(error, "using the job ledger")
            status, cause = 503, "The job ledger cannot be used just now."
        case _:
            cause = events.unexpected(error, "showing a page")
    return render_template("error.html", status=status, cause=cause), status

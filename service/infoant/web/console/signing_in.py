"""Who gets in: browsers through a sign-in page and a session, and scripts by HTTP Basic."""

import re
from urllib.parse import urlsplit

from flask import Blueprint, current_app, g, redirect, render_template, request, url_for
from werkzeug import Response

from infoant.api.access import CHALLENGE, Access, Caller, basic_login
from infoant.api.sign_ins import SESSION_SECONDS
from infoant.core import events
from infoant.web.console.actions import notify
from infoant.web.console.context import context

pages = Blueprint("signing_in", __name__)

_SIGNED_OUT = "out"  # as the cookie, it overrides a login that the browser has remembered
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def admit() -> Response | None:
    """Returns a refusal or a redirect to the sign-in page, or None with the visitor put in `g`."""
    access = _access()
    caller = access.identify_visitor(request)
    if request.cookies.get(context().sign_ins.cookie_name) == _SIGNED_OUT and caller.master:
        caller = Caller(caller.address, refusal="signed out", challenge=True)
    g.address = caller.address
    if not caller.refusal:
        g.master = caller.master
        g.is_operator = access.is_operator(caller)
        return None
    lacks_token = caller.challenge or caller.wrong_token
    may_sign_in = lacks_token or (caller.master and not access.is_operator(caller))
    if may_sign_in and request.endpoint in ("static", "signing_in.form", "signing_in.sign_in"):
        return None
    if not caller.challenge:
        events.auth_failed(ip=caller.address, cause=caller.refusal)
    if may_sign_in and "text/html" in request.headers.get("Accept", ""):
        wanted = request.full_path.rstrip("?")
        if request.method == "POST":
            notify("Your session had ended, so that form was not acted on. Send it again.", "warn")
            wanted = urlsplit(request.referrer or "/").path.removeprefix(request.script_root)
        return redirect(url_for("signing_in.form", next=wanted), 303)
    if lacks_token:
        return Response("Sign in with a name and token\n", 401, CHALLENGE, "text/plain")
    return Response(f"Refused: {caller.refusal}\n", 403, mimetype="text/plain")


@pages.get("/sign-in")
def form(problem: str = "") -> str | Response:
    if "master" in g and not problem:
        return _onward()
    return render_template("sign_in.html", problem=problem)


@pages.post("/sign-in")
def sign_in() -> Response | tuple[str | Response, int]:
    name, token = (request.form.get(each, "").strip() for each in ("name", "secret"))
    caller = _access().identify_visitor(request, basic_login(name, token))
    if caller.refusal:
        events.auth_failed(ip=caller.address, cause=caller.refusal)
        if caller.wrong_token:
            return form("that name and token are not in INFOANT_TOKENS"), 403
        return form(f"{name} may not use the console: {caller.refusal}"), 403
    events.console_used(ip=caller.address, master=caller.master or None, path=request.path)
    return _with_cookie(_onward(), context().sign_ins.begin(name, token), SESSION_SECONDS)


@pages.post("/sign-out")
def sign_out() -> Response:
    sign_ins = context().sign_ins
    sign_ins.end(request.cookies.get(sign_ins.cookie_name, ""))
    return _with_cookie(redirect(url_for("signing_in.form"), 303), _SIGNED_OUT, None)


def _onward() -> Response:
    """Returns a redirect to the page that the visitor wanted, if it is one of ours."""
    wanted = request.args.get("next", "")
    return redirect(request.script_root + (wanted if _OWN_PATH.fullmatch(wanted) else "/"), 303)


def _with_cookie(response: Response, value: str, seconds: int | None) -> Response:
    is_secure = _access().public_url(request).startswith("https:")
    name = context().sign_ins.cookie_name
    path = f"{request.script_root}/"
    response.set_cookie(
        name, value, seconds, path=path, secure=is_secure, httponly=True, samesite="Lax"
    )
    return response


def _access() -> Access:
    access: Access = current_app.extensions["access"]
    return access

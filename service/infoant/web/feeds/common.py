"""What the feeds share: access checks, query parameters, and the HTTP status of each error."""

import re
from collections.abc import Callable
from http import HTTPMethod, HTTPStatus

from flask import Blueprint, current_app, g, request
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from infoant.api.access import CHALLENGE, Access
from infoant.api.search import Results, Search
from infoant.catalogue.catalogue import Catalogue
from infoant.core import events
from infoant.core.errors import BadParameter, InfoantError
from infoant.core.request_model import whole_number
from infoant.torrents.sources.archive import Archive

# A route takes every method, so that a wrong one is refused in the route's own format.
ALL_METHODS = [method.value for method in HTTPMethod]

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


def feed_blueprint(name: str, error_reply: Callable[[int, str], Response]) -> Blueprint:
    """Returns a blueprint that checks its callers, and words its errors with `error_reply`.

    `error_reply` is given an HTTP status and a cause.
    """
    blueprint = Blueprint(name, __name__)

    @blueprint.before_request
    def admit() -> Response | None:
        g.parameters = _read_parameters()
        g.api_key = g.parameters.pop("apikey", "")
        caller = access().identify_reader(request, g.api_key)
        if caller.refusal and not caller.challenge:
            events.auth_failed(ip=caller.address, cause=caller.refusal)
        if caller.challenge or caller.wrong_token:
            response = error_reply(HTTPStatus.UNAUTHORIZED, "send an apikey, or a name and token")
            response.headers.update(CHALLENGE)
            return response
        if caller.refusal:
            return error_reply(HTTPStatus.FORBIDDEN, f"refused: {caller.refusal}")
        if request.method not in ("GET", "HEAD"):
            return error_reply(HTTPStatus.METHOD_NOT_ALLOWED, "only GET is served here")
        return None

    blueprint.register_error_handler(Exception, lambda error: error_reply(*_explain(error)))
    blueprint.after_request(_add_security_headers)
    return blueprint


def _explain(error: Exception) -> tuple[int, str]:
    """Returns the HTTP status and the cause to report for an error."""
    match error:
        case HTTPException():
            return error.code or HTTPStatus.BAD_REQUEST, error.description or ""
        case BadParameter():
            return HTTPStatus.BAD_REQUEST, f"{error.name} {error.problem}"
        case InfoantError():
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
    return HTTPStatus.INTERNAL_SERVER_ERROR, events.unexpected(error, "reading the catalogue")


def _add_security_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def query_name(field: str) -> str:
    """Returns the name of a search's field in a query string."""
    return "q" if field == "query" else field


def plain_name(name: str) -> str:
    """Returns a parameter's name in the form that `min_size`, `min-size` and `minSize` share."""
    return re.sub("[_-]", "", name.lower())


def _read_parameters() -> dict[str, str]:
    """Returns the query's non-empty parameters by plain name. Repeats are joined by commas."""
    parameters = {}
    for name, values in request.args.lists():
        text = ",".join(values).strip()
        if text:
            parameters[plain_name(name)] = text
    return parameters


def parameter(name: str) -> str:
    """Returns a parameter of the current request, or "" if it is not given."""
    text: str = g.parameters.get(plain_name(name), "")
    return text


def number_parameter(name: str) -> int | None:
    """Returns an integer parameter, or None if it is not given. Raises BadParameter."""
    text = parameter(name)
    try:
        return whole_number(text) if text else None
    except ValueError as error:
        raise BadParameter(name, str(error)) from None


def access() -> Access:
    """Returns the application's access rules."""
    rules: Access = current_app.extensions["access"]
    return rules


def open_catalogue() -> Catalogue | None:
    """Returns the catalogue that the feeds read, or None until something has been stored."""
    catalogue: Catalogue | None = current_app.extensions["open_catalogue"]()
    return catalogue


def archive() -> Archive | None:
    kept: Archive | None = current_app.extensions["archive"]
    return kept


def run_search(search: Search) -> Results:
    """Returns a search's results, which are empty while there is no catalogue."""
    catalogue = open_catalogue()
    return search.run_whole(catalogue) if catalogue else Results([], more=False, indexed=1)

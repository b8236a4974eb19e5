"""Builds the Flask application, which serves every HTTP path of the service."""

from collections.abc import Callable, Iterable, Mapping
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Blueprint, Flask, request
from werkzeug import Request, Response

from infoant.api.access import Access
from infoant.web import console
from infoant.web.console.application import add_console
from infoant.web.console.context import ConsoleContext
from infoant.web.feeds import json_api, torznab
from infoant.web.feeds.common import ALL_METHODS
from infoant.web.monitoring import Monitoring

Handler = Callable[[Request], Response]


class WebApplication(Flask):
    """The WSGI application: SOAP, the feeds, monitoring and the console."""

    def __init__(
        self,
        context: ConsoleContext,
        access: Access,
        sign: Callable[[str], str],
        monitoring: Monitoring,
        soap: Mapping[str, Handler],
    ) -> None:
        """`soap` has the SOAP endpoint under each of its paths. `sign` uses the secret key."""
        super().__init__(console.__name__)  # the templates and static files are the console's
        self._access = access
        self.extensions |= {
            "access": access,
            "open_catalogue": context.catalogue,
            "archive": context.archive,
        }
        handlers = {**soap, "/healthz": monitoring.health, "/metrics": monitoring.metrics}
        for_programs = [_blueprint_of(handlers), torznab.routes, json_api.routes]
        for blueprint in for_programs:
            self.register_blueprint(blueprint)
        add_console(self, context, sign, exempt={each.name for each in for_programs})

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Serves a request. Links are written under the path prefix that a trusted proxy gives."""
        prefix = self._access.prefix(Request(environ, populate_request=False))
        return super().wsgi_app(environ | {"SCRIPT_NAME": prefix}, start_response)


def _blueprint_of(handlers: Mapping[str, Handler]) -> Blueprint:
    """Returns routes for handlers that check the method and the caller themselves."""
    blueprint = Blueprint("handlers", __name__)

    def view(handler: Handler) -> Response:
        # The SOAP endpoint reads the rest of a body after replying, when Flask's `request` is gone.
        return handler(Request(request.environ, populate_request=False))

    for path, handler in handlers.items():
        blueprint.add_url_rule(
            path,
            endpoint=path,
            view_func=view,
            defaults={"handler": handler},
            methods=ALL_METHODS,
            strict_slashes=False,
        )
    return blueprint

"""The WSGI application: sends each request to the handler for its path."""

from collections.abc import Callable, Iterable, Mapping
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response

Handler = Callable[[Request], Response]


class Router:
    def __init__(
        self,
        handlers: Mapping[str, Handler],
        console: WSGIApplication,
        prefix: Callable[[Request], str],
    ) -> None:
        """`console` gets all other paths, and writes its links under `prefix`."""
        self._handlers = handlers
        self._console = console
        self._prefix = prefix

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        if handler := self._handlers.get(request.path.rstrip("/")):
            return handler(request)(environ, start_response)
        return self._console(environ | {"SCRIPT_NAME": self._prefix(request)}, start_response)

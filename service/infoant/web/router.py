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
        """A path may end in "/*". `console` gets the rest, and writes links under `prefix`."""
        self._handlers = handlers
        self._console = console
        self._prefix = prefix

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        path = request.path.rstrip("/")
        if handler := self._handlers.get(path) or self._handlers.get(
            f"{path.rpartition('/')[0]}/*"
        ):
            return handler(request)(environ, start_response)
        return self._console(environ | {"SCRIPT_NAME": self._prefix(request)}, start_response)

"""The WSGI application: sends each request to the door for its path."""

from collections.abc import Callable, Iterable, Mapping
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug import Request, Response

Door = Callable[[Request], Response]

_CLIENT_SILENCE_SECONDS = 30


class Router:
    def __init__(self, doors: Mapping[str, Door]) -> None:
        self._doors = doors

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if client := environ.get("gunicorn.socket"):  # or a stalled upload holds a thread for ever
            client.settimeout(_CLIENT_SILENCE_SECONDS)
        request = Request(environ)
        door = self._doors.get(request.path.rstrip("/"), _not_found)
        return door(request)(environ, start_response)


def _not_found(_: Request) -> Response:
    return Response("Nothing here. The service is at /soap, and its WSDL at /soap?wsdl\n", 404)

"""Runs the service: under gunicorn, or under waitress on a system that cannot fork."""

from collections.abc import Iterator
from contextlib import contextmanager
from socket import AF_INET, AF_INET6, create_server, socket
from typing import TYPE_CHECKING

from infoant.core.errors import InfoantError
from infoant.core.settings import Settings
from infoant.core.system import CAN_FORK
from infoant.server.paths import Paths
from infoant.server.startup import prepare

if TYPE_CHECKING or CAN_FORK:
    from infoant.server.gunicorn_server import serve, serving
else:
    from infoant.server.waitress_server import serve, serving

__all__ = ["child_service", "listen", "prepare", "serve"]


def listen(host: str, port: int) -> socket:
    family = AF_INET6 if ":" in host else AF_INET
    try:
        return create_server((host, port), family=family, backlog=2048, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InfoantError(f"cannot listen on {host} port {port}: {cause}") from None


@contextmanager
def child_service(settings: Settings, paths: Paths, port: int = 0) -> Iterator[str]:
    """Runs a service on loopback, and gives its address.

    Start it before any thread, since it may fork.
    """
    startup = prepare(settings, paths)
    listener = listen("127.0.0.1", port)
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    with serving(startup, listener):
        yield address

"""Runs the service in this one process, under waitress."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from socket import socket

from waitress.server import create_server

from infoant.core import events
from infoant.core.system import HANG_UP, open_file_limit
from infoant.core.threads import start_thread
from infoant.core.timers import timers
from infoant.server.startup import Startup
from infoant.soap.endpoint import MAX_REQUEST_BYTES

_THREADS = 32  # a request gets one only when it has come whole


def serve(startup: Startup, listener: socket | None) -> None:
    """Returns when it is told to stop. A node has no `listener`."""
    for number in (signal.SIGTERM, HANG_UP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(startup, listener):
        if listener:
            host, port = listener.getsockname()[:2]
            events.service_listening(host=host, port=port)
        while True:
            time.sleep(1)
            with events.surviving("watching the data folder"):
                startup.key.restore_file()


@contextmanager
def serving(startup: Startup, listener: socket | None) -> Iterator[None]:
    """Serves on other threads, which Ctrl-C does not reach."""
    with ExitStack() as stack:
        app = startup.start_app()
        stack.callback(app.stop)
        if listener:
            server = create_server(
                app.wsgi,
                sockets=[listener],
                threads=_THREADS,
                connection_limit=open_file_limit() // 4,
                channel_timeout=timers.client_silence,
                cleanup_interval=1,
                max_request_body_size=4 * MAX_REQUEST_BYTES,  # up to here, the app says why not
                clear_untrusted_proxy_headers=False,  # access.py decides which proxies to believe
            )
            start_thread(server.run, "listening")  # it ends with the process
        yield

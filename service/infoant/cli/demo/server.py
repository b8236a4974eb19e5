"""One loopback server that plays both the torrent cache and the master's callback receiver."""

import queue
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from infoant.soap.envelope import local_name, read_body


class DemoServer(ThreadingHTTPServer):
    """Serves torrents by hash, and puts the fields of each callback into `callbacks`."""

    def __init__(self, torrents: Mapping[str, bytes]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.torrents = torrents
        self.callbacks: queue.Queue[dict[str, str]] = queue.Queue()
        self.cache_template = f"http://127.0.0.1:{self.server_port}/{{hash}}"
        self.callback_url = f"http://127.0.0.1:{self.server_port}/callback"

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Serves requests in a thread until the block ends."""
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: DemoServer

    def do_GET(self) -> None:
        torrent = self.server.torrents.get(self.path.lstrip("/"))
        self._reply(200 if torrent else 404, torrent or b"")

    def do_POST(self) -> None:
        call = read_body(self.rfile.read(int(self.headers["Content-Length"])))
        self._reply(200, b"")
        self.server.callbacks.put({local_name(field): field.text or "" for field in call})

    def _reply(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass

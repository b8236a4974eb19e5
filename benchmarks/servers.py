"""Servers that the benchmarks crawl, each in a process of its own."""

import asyncio
import multiprocessing
import socket
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import free_port, program, wait_for
from tests.support.torrents import Torrent

_NGINX = """daemon off; pid nginx.pid; error_log stderr; events {{ worker_connections 4096; }}
http {{ log_not_found off; log_format paths $request_uri; access_log {log};
types {{ text/html html; }} default_type application/x-bittorrent;
 keepalive_requests 1000000; sendfile on; tcp_nopush on;
server {{ listen 127.0.0.1:{port}; root files; }} }}"""


@contextmanager
def folder_in_memory() -> Iterator[Path]:
    """So that no server ever waits for the disk."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        yield Path(name)


def write_torrents(folder: Path, torrents: Iterable[Torrent]) -> list[str]:
    """Into `files`, named by their hashes."""
    (folder / "files").mkdir(exist_ok=True)
    hashes = []
    for each in torrents:
        hashes.append(each.hash)
        (folder / "files" / hashes[-1]).write_bytes(each.data)
    return hashes


@contextmanager
def nginx(folder: Path, *, log: bool = False) -> Iterator[str]:
    """Serves the folder `files`. The log is `asked.log`."""
    port = free_port()
    folder.chmod(0o755)  # for nginx's workers
    (folder / "asked.log").unlink(missing_ok=True)
    (folder / "nginx.conf").write_text(
        _NGINX.format(port=port, log="asked.log paths" if log else "off")
    )
    command = [program("nginx", "nginx-light"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as server:
        try:
            wait_for((folder / "nginx.pid").exists)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@contextmanager
def slow_server(folder: Path, latency: float) -> Iterator[str]:
    """As `nginx`, but each answer comes so many seconds late."""
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        server = multiprocessing.get_context("spawn").Process(
            target=_serve_slowly, args=(listener, folder / "files", latency), daemon=True
        )
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()


def _serve_slowly(listener: socket.socket, files: Path, latency: float) -> None:
    class Slow(asyncio.Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:
            self.transport = transport

        def data_received(self, request: bytes) -> None:
            with suppress(IndexError, OSError):
                body = (files / request.split()[1][1:].decode()).read_bytes()
                reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
                loop.call_later(latency, self.transport.write, reply)

    loop = asyncio.new_event_loop()
    loop.run_until_complete(loop.create_server(Slow, sock=listener, backlog=2048))
    loop.run_forever()

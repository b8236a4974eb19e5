"""The server that the benchmarks crawl: nginx, with its echo module (Debian: nginx-light)."""

import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support import free_port, program, wait_for
from tests.support.torrents import Torrent

_NGINX = """{module} daemon off; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{ log_not_found off; log_format paths "$status $request_uri"; access_log {log};
types {{ text/html html; }} default_type application/x-bittorrent;
keepalive_requests 1000000; sendfile on; tcp_nopush on;
server {{ listen 127.0.0.1:{port} backlog=2048; root files; {slow} }} }}"""
_ECHO = "load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;"
_SLOW = "location ~ ^/after/([0-9.]+)(/.*) { echo_sleep $1; echo_exec $2; }"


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
    """Serves the folder `files`. With `log`, it notes each request for `take_requests`. Without,
    the path `/after/SECONDS/NAME` gives a file late.
    """
    port = free_port()
    folder.chmod(0o755)  # for nginx's workers
    (folder / "asked.log").unlink(missing_ok=True)
    options = {"log": "off", "module": _ECHO, "slow": _SLOW}
    if log:
        options = {"log": "asked.log paths", "module": "", "slow": ""}
    (folder / "nginx.conf").write_text(_NGINX.format(port=port, **options))
    command = [program("nginx", "nginx-light"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as server:
        try:
            wait_for((folder / "nginx.pid").exists)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def take_requests(folder: Path) -> list[tuple[str, str]]:
    """The status and the path of each since the last call, but for robots.txt."""
    words = (log := folder / "asked.log").read_text().split()
    log.write_text("")
    return [each for each in zip(words[::2], words[1::2], strict=True) if each[1] != "/robots.txt"]

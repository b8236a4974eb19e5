"""A real tracker, opentracker, on loopback."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import requests

from tests.support import free_port, program, wait_for


class OpenTracker:
    def __init__(self, hashes):
        """Debian's build serves only the hashes that are listed."""
        self.port = free_port()
        self.udp, self.http = (
            f"{each}://127.0.0.1:{self.port}/announce" for each in ("udp", "http")
        )
        self._folder = tempfile.TemporaryDirectory()
        Path(self._folder.name).chmod(0o755)
        Path(self._folder.name, "listed").write_text("".join(f"{each}\n" for each in hashes))
        self._peers = iter(range(1000, 60_000))

    def __enter__(self):
        where = ["-i", "127.0.0.1", "-p", self.port, "-P", self.port, "-d", self._folder.name]
        command = [program("opentracker", "opentracker"), *map(str, where), "-w", "listed"]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_for(self._answers)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def announce(self, infohash, *, seeders=0, leechers=0):
        for left in [0] * seeders + [1] * leechers:
            peer = {"peer_id": os.urandom(20), "port": next(self._peers), "left": left}
            query = {"info_hash": bytes.fromhex(infohash), "compact": 1, **peer}
            query = requests.compat.urlencode(query, quote_via=requests.compat.quote)
            wait_for(lambda: b"failure" not in requests.get(f"{self.http}?{query}").content, 5)  # noqa: B023

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

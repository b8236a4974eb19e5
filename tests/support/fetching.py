"""Fetches in this process, and the servers that make that hard."""

import select
import socket
import socketserver
import threading
import time
import uuid

from infoant.catalogue.target import Target
from infoant.core.steps import advance, run_blocking
from infoant.jobs.work import Job
from infoant.net.fetcher import Fetcher
from infoant.net.file_gate import FileGates
from infoant.net.guards import ANYWHERE
from infoant.net.loop import FetchLoop


def new_job():
    return Job(str(uuid.uuid4()), 1, time.time(), Target("embedded", "x"))


class Client:
    def __init__(self, folder, *, connections=8, rate=0, per_lane=256):
        self.loop = FetchLoop(FileGates(folder, connections), rate=rate, per_lane=per_lane)
        self.close, self.job = self.loop.close, new_job()

    def fetcher(self, guard=ANYWHERE, timeout=5):
        return Fetcher(self.loop, "lane", lambda _: guard, timeout=timeout)

    def get(self, url, job=None, *, guard=ANYWHERE, timeout=5, limit=2**20, **options):
        return run_blocking(
            self.fetcher(guard, timeout).get(url, job or self.job, limit=limit, **options)
        )

    def start(self, url, job=None, **options):
        """Gives the future of the response, and the steps that will read it."""
        steps = self.fetcher(timeout=30).get(url, job or self.job, limit=2**25, **options)
        return advance(steps).until, steps


def relay(near, far):
    other = {far: near, near: far}
    while (ready := select.select(other, [], [], 5)[0]) and (data := ready[0].recv(9999)):
        other[ready[0]].sendall(data)


def tunnel_to(server):
    """An HTTP proxy's answer to CONNECT."""

    def tunnel(handler):
        with socket.create_connection(server.server_address) as far:
            handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            relay(handler.connection, far)

    return tunnel


class Socks(socketserver.ThreadingTCPServer):
    """A SOCKS5 proxy that notes the name asked for, and connects to `server` whatever it is."""

    daemon_threads = True

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self.names, self._far = (
            f"socks5h://127.0.0.1:{self.server_address[1]}",
            [],
            server,
        )
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, near, _):
        near.recv(99)
        near.sendall(b"\5\0")
        self.names.append(near.recv(999)[5:-2].decode())
        with socket.create_connection(self._far.server_address) as far:
            near.sendall(b"\5\0\0\1" + bytes(6))
            relay(near, far)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

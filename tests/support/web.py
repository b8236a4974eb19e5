"""A torrent cache and a callback receiver, each of which can be told to misbehave."""

import contextlib
import socket
import struct
import threading
import time
from collections import defaultdict, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lxml import etree

from tests.support import free_port, wait_for

Seen = namedtuple("Seen", "path headers body at client")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(
            Seen(self.path, self.headers, self.body, time.time(), self.client_address)
        )
        self.server.answer(self)

    do_POST = do_CONNECT = do_GET

    def reply(self, status=200, body=b"", headers=None):
        lines = [f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}"]
        lines += [f"{name}: {value}" for name, value in (headers or {}).items()]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode() + body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 512
    block_on_close = False

    def __init__(self, answer=None, *, host="127.0.0.1", port=None, tls=None):
        super().__init__((host, port or free_port()), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        if answer:
            self.answer = answer
        self.seen = []
        self.closing = threading.Event()
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self):
        if hasattr(self, "closing"):
            self.closing.set()
            self.shutdown()
        super().server_close()

    def handle_error(self, *_):
        pass  # clients hang up on purpose here


class Cache(Server):
    """`script[hash]` lists what to do before serving it; `always` replaces every answer."""

    def __init__(self, **options):
        super().__init__(**options)
        self.files = {}
        self.script = defaultdict(list)
        self.always = None
        self.delay = 0
        self.template = self.url + "/{HASH}.torrent"

    def add(self, *torrents):
        for each in torrents:
            self.files[each.hash] = self.files[each.hash_v2[:40]] = each.data
        return [each.hash for each in torrents]

    def asked(self, infohash):
        return [each for each in self.seen if infohash.upper() in each.path]

    def answer(self, handler):
        infohash = handler.path.rpartition("/")[2][:40].lower()
        time.sleep(self.delay)
        if behave := self.always or (self.script.get(infohash) and self.script[infohash].pop(0)):
            behave(handler)
        elif infohash in self.files:
            handler.reply(200, self.files[infohash])
        else:
            handler.reply(404, b"no such torrent")


class Receiver(Server):
    def __init__(self, **options):
        super().__init__(**options)
        self.script = []
        self.acknowledged = []

    def answer(self, handler):
        if self.script:
            self.script.pop(0)(handler)
        else:
            self.acknowledged.append(read_callback(handler.body))
            handler.reply(200)

    def callbacks(self, session_id):
        return [each for each in self.acknowledged if each["sessionId"] == session_id]

    def wait(self, session_id, *, nth=1, seconds=60):
        return wait_for(lambda: self.callbacks(session_id)[nth - 1 :], seconds)[0]


class Site(Server):
    """`pages` maps a path to HTML, or to a behaviour."""

    def __init__(self, pages=None, **options):
        super().__init__(**options)
        self.pages = pages or {}
        self.sent = []  # the paths whose bodies `with_etag` has sent

    @property
    def paths(self):
        return [each.path for each in self.seen if each.path != "/robots.txt"]

    def answer(self, handler):
        page = self.pages.get(handler.path, reply(404))
        (page if callable(page) else typed("text/html; charset=utf-8", page))(handler)


def typed(content_type, body):
    return reply(
        200, body.encode() if isinstance(body, str) else body, {"Content-Type": content_type}
    )


def read_callback(body):
    call = etree.fromstring(body).find("{*}Body/{urn:infoant:callback:1}callback")
    values = {}
    for field in call:
        name = etree.QName(field).localname
        if name == "failures":
            values.setdefault(name, []).append({etree.QName(f).localname: f.text for f in field})
        else:
            values[name] = field.text if name in ("jobId", "message") else int(field.text)
    return values


def reply(status=200, body=b"", headers=None):
    return lambda handler: handler.reply(status, body, headers)


def redirect(location):
    return reply(302, headers={"Location": location})


def raw(data):
    def answer(handler):
        handler.wfile.write(data)
        handler.close_connection = True

    return answer


def hang(handler):
    handler.server.closing.wait(120)
    handler.close_connection = True


def reset(handler):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.close_connection = True
    handler.rfile.close()
    handler.connection.close()


def stream(head, piece, pause=0.0):
    def behave(handler):
        handler.close_connection = True
        with contextlib.suppress(OSError):
            handler.wfile.write(head)
            while not handler.server.closing.wait(pause):
                handler.wfile.write(piece)

    return behave


trickle = stream(b"HTTP/1.1 200 X\r\nContent-Length: 9999\r\n\r\n", b"d", 0.2)
trickle_headers = stream(b"HTTP/1.1 200 X\r\nX-Slow: ", b"a", 0.2)
endless = stream(b"HTTP/1.1 200 X\r\n\r\n", b"d" * 2**20)


def cut_short(handler):
    handler.wfile.write(b"HTTP/1.1 200 X\r\nContent-Length: 9999\r\n\r\nd4:info")
    handler.close_connection = True


def cut_short_without_length(handler):
    handler.wfile.write(b"HTTP/1.1 200 X\r\n\r\nd4:info")
    handler.close_connection = True

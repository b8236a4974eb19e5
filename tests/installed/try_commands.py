"""Tries an installed infoant on loopback. It needs no pytest, so that any Python can run it.

With `--all` it goes through the other commands too.
"""

import json
import os
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from base64 import b64encode
from contextlib import chdir, closing, contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import requests

from infoant.catalogue.target import Target
from infoant.cli.demo.server import DemoServer
from infoant.cli.demo.torrents import demo_torrents
from infoant.soap.client import SoapClient, database_arguments

INFOANT = str(Path(sysconfig.get_path("scripts"), "infoant"))
TORRENTS = demo_torrents()
FIRST = next(iter(TORRENTS))


class Cache(DemoServer):
    """Holds one torrent back until `is_open`, and notes the login of each callback."""

    def __init__(self):
        super().__init__(self)
        self.is_open, self.is_asked, self.logins = threading.Event(), threading.Event(), []
        self.is_open.set()

    def get(self, infohash):
        if infohash == FIRST:
            self.is_asked.set()
            self.is_open.wait()
        return TORRENTS.get(infohash)

    def finish_request(self, request, address):
        head = request.recv(2**16, socket.MSG_PEEK)
        self.logins += [line for line in head.splitlines() if line.startswith(b"Authorization")]
        super().finish_request(request, address)

    def handle_error(self, *_):
        pass  # a killed service hangs up


def infoant(*arguments, code=0):
    done = subprocess.run([INFOANT, *arguments], input=b"", capture_output=True, timeout=180)
    errors = done.stderr.decode()
    assert done.returncode == code, f"{arguments}: {done.stdout.decode()}{errors}"
    assert "Traceback" not in errors, errors
    assert "Warning" not in errors, errors
    return done.stdout.decode()


def answer(*arguments, code=0):
    return json.loads(infoant(*arguments, "--json", code=code))


@contextmanager
def service():
    """It is killed at the end."""
    with closing(socket.create_server(("127.0.0.1", 0))) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-m", "infoant", "serve", "--bind", address, "--workers", "1"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(command, start_new_session=True, **pipes)
    threading.Thread(target=process.stderr.read, daemon=True).start()
    try:
        for _ in range(300):
            assert process.poll() is None, "the service has ended"
            with suppress(requests.ConnectionError):
                requests.get(f"http://{address}/healthz", timeout=60).raise_for_status()
                break
            time.sleep(0.2)
        yield f"http://{address}"
    finally:
        os.killpg(process.pid, 9) if hasattr(os, "killpg") else process.kill()
        process.wait()


def try_demo():
    assert "status 0" in infoant("demo")


def try_crawl_and_search():
    Path("hashes 长江.txt").write_text("\n".join([*TORRENTS, "0" * 40]), encoding="utf-16")
    crawled = answer("crawl", "hashes *.txt", "--failed", "failed.txt", code=1)
    assert (crawled["stored"], crawled["failed"]) == (len(TORRENTS), 1), crawled
    assert "0" * 40 in Path("failed.txt").read_text(encoding="utf-8")
    assert "长江源头" in infoant("search", "长江")


def try_kill_and_recovery(cache):
    cache.is_open.clear()
    cache.is_asked.clear()
    with service() as address:
        request = database_arguments(Target("embedded", "killed")) | {
            "infohashes": list(TORRENTS),
            "sessionId": 7,
            "timeout": 0,
            "callbackAddr": cache.callback_url.replace("//", "//master:secret@"),
        }
        assert SoapClient(f"{address}/soap").code("run", **request) == 0
        assert cache.is_asked.wait(60)
    time.sleep(0.5)
    cache.is_open.set()
    assert cache.callbacks.empty()
    with service() as address:
        callback = cache.callbacks.get(timeout=60)
        assert "长江源头" in requests.get(f"{address}/search?q=长江", timeout=60).text
    assert (callback["status"], callback["stored"]) == ("0", str(len(TORRENTS))), callback
    assert cache.logins == [b"Authorization: Basic " + b64encode(b"master:secret")]


def try_files():
    file = f"sqlite:///{Path('a folder').absolute() / 'copy.db'}"
    Path("a folder").mkdir()
    assert answer("crawl", FIRST, "--db", file)["stored"] == 1
    infoant("copy", "--to", file)
    infoant("export", "--db", file, "-o", "all.jsonl")
    assert len(Path("all.jsonl").read_bytes().splitlines()) == len(TORRENTS)
    Path("a folder/one.torrent").write_bytes(TORRENTS[FIRST])
    assert answer("import", "a folder", "--db", "imported")["stored"] == 1
    assert answer("show", FIRST, "--db", "imported")["infohash"] == FIRST
    infoant("block", FIRST, "--yes", "--db", "imported")
    for command in ("migrate", "rules", "reclassify", "jobs"):
        infoant(command)


def try_sites():
    video = '<meta property="og:type" content="video"><meta property="og:title" content="长江">'
    page = f'{video}<a href="magnet:?xt=urn:btih:{FIRST}">one</a>'
    Path("index.html").write_text(f'<meta charset="utf-8">{page}', encoding="utf-8")
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        found = answer("discover", f"http://127.0.0.1:{site.server_port}/", "--db", "site")
        site.shutdown()
    assert (found["pages"], found["stored"]) == (1, 1), found
    assert "长江" in infoant("profile", "test", "index.html")
    refused = answer("discover", f"http://127.0.0.1:{site.server_port}/", "--db", "site", code=1)
    assert "refused" in refused["failures"][0]["reason"].lower(), refused


def try_watch():
    Path("log.txt").write_text(f"{FIRST}\n")
    Path("settings.toml").write_text('[[watch]]\nname = "log"\nhashes = "log.txt"\ndb = "watched"')
    infoant("watch", "--run", "log")
    assert answer("show", FIRST, "--db", "watched")["hits"] == 1


def try_harvest():
    if find_spec("libtorrent"):
        os.environ["INFOANT_DHT"] = "true"
        infoant("harvest", "--duration", "2", "--db", "harvested")


def main():
    for name in [each for each in os.environ if each.startswith("INFOANT_")]:
        del os.environ[name]
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with scratch as folder, chdir(folder), Cache() as cache, cache.answering():
        Path("settings.toml").touch()
        os.environ.update(
            INFOANT_CONFIG="settings.toml",
            INFOANT_DATA_DIR=str(Path(folder, "data")),
            INFOANT_CACHES=cache.cache_template,
            INFOANT_HOST_RATE="0",
            INFOANT_CRAWL_PRIVATE="true",
            INFOANT_DHT_BOOTSTRAP=",",  # none; Windows has no empty variables
            INFOANT_DHT_LISTEN="127.0.0.1:0",
            no_proxy="*",
        )
        steps = {"demo": try_demo, "crawl and search": try_crawl_and_search}
        steps["kill and recovery"] = partial(try_kill_and_recovery, cache)
        if "--all" in sys.argv:
            steps |= {"files": try_files, "sites": try_sites}
            steps |= {"watch": try_watch, "harvest": try_harvest}
        for name, step in steps.items():
            step()
            print(f"{name}: passed", flush=True)


if __name__ == "__main__":
    main()

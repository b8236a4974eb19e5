"""The real service under gunicorn, and the real command."""

import contextlib
import itertools
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import requests
import zeep

from infoant.catalogue.target import Target
from infoant.soap.client import database_arguments
from tests.support import free_port, wait_for
from tests.support.forks import Fork

INFOANT = [sys.executable, "-m", "infoant"]

_session_ids = itertools.count(1000)


def environment(folder, **settings):
    """Nothing of the developer's own settings, and never the default cache or DHT routers."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("INFOANT_") and not name.lower().endswith("_proxy")
    }
    if "timers" in settings:  # which only a fork applies
        settings["test_timers"] = json.dumps(settings.pop("timers"))
    settings = {
        "data_dir": Path(folder, "data"),
        "caches": "",
        "dht_bootstrap": "",
        "dht_listen": "127.0.0.1:0",
        "host_rate": 0,
    } | settings
    named = {(k if k.isupper() else f"INFOANT_{k.upper()}"): str(v) for k, v in settings.items()}
    return inherited | {"XDG_CONFIG_HOME": str(folder), "TZ": "UTC"} | named


def infoant(folder, *arguments, stdin="", **settings):
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin)
        process = Fork([*map(str, arguments)], folder, environment(folder, **settings), streams)
        try:
            code = process.wait(120)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, code, *map(Path.read_text, streams[1:]))


def soap_client(wsdl, auth=None):
    session = requests.Session()
    session.trust_env, session.auth = False, auth
    # So that calls reach every worker, and none meets a connection that is just being closed.
    session.headers["Connection"] = "close"
    return zeep.Client(str(wsdl), transport=zeep.Transport(session=session))


def sqlite_rows(path, sql, *parameters):
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as connection, connection:
        connection.row_factory = lambda cursor, row: {
            column[0]: value for column, value in zip(cursor.description, row, strict=True)
        }
        return connection.execute(sql, parameters).fetchall()


@contextlib.contextmanager
def sqlite_locked(path):
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        yield


def suspend(pid):
    """Returns when every thread has stopped, which is some time after the signal."""
    os.kill(pid, signal.SIGSTOP)
    states = ["ps", "-L", "-o", "state=", "-p", str(pid)]
    wait_for(lambda: set(subprocess.check_output(states, text=True).split()) == {"T"})


class Process:
    """A command that runs until it is killed, and logs to the file `log` in its folder."""

    forked = True  # a fork starts sooner, but holds more memory than the command needs

    def __init__(self, folder, arguments, settings):
        self.folder = Path(folder)
        self.settings = settings
        self._arguments = arguments

    def launch(self):
        env, path = environment(self.folder, **self.settings), self.folder / "log"
        with path.open("ab") as log:
            self.log_start = len(self.log)
            if self.forked:
                self.process = Fork(self._arguments, self.folder, env, [os.devnull, path, path])
            else:
                options = {"stdout": log, "stderr": log, "start_new_session": True}
                command = [*INFOANT, *self._arguments]
                self.process = subprocess.Popen(command, env=env, cwd=self.folder, **options)
        return self

    def must_run(self):
        assert self.process.poll() is None, self.log
        return True

    def kill(self):
        self.process.kill()  # it may not have a group of its own yet
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def workers(self):
        listing = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True)
        return [int(pid) for pid in listing.stdout.split()]

    @property
    def log(self):
        return (self.folder / "log").read_text()


class Service(Process):
    database = Target("embedded", "catalogue")

    def __init__(self, folder, receiver=None, *, workers=2, **settings):
        self.receiver = receiver
        self.port = free_port()
        self.base = f"{'https' if 'tls_cert' in settings else 'http'}://127.0.0.1:{self.port}"
        self.url = f"{self.base}/soap"
        arguments = ["serve", "--bind", f"127.0.0.1:{self.port}", f"--workers={workers}"]
        super().__init__(folder, arguments, settings)

    @property
    def crawler(self):
        return self

    def start(self):
        self.launch()
        wait_for(self._answers, 60)
        return self

    def kill(self):
        super().kill()
        wait_for(self._is_gone)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.kill()

    def client(self, auth=None):
        return soap_client(f"{self.url}?wsdl", auth).service

    @cached_property
    def soap(self):
        return self.client()

    def request(self, infohashes, **overrides):
        """The arguments of a `run` into its usual catalogue, with a new session id."""
        return {
            **database_arguments(self.database),
            "infohashes": list(infohashes),
            "sessionId": next(_session_ids),
            "timeout": 0,
            "callbackAddr": self.receiver and f"{self.receiver.url}/callback",
        } | overrides

    def submit(self, infohashes, **overrides):
        request = self.request(infohashes, **overrides)
        assert self.soap.run(**request) == 0, self.log[-2000:]
        return request["sessionId"]

    def crawl(self, infohashes, **overrides):
        """Runs a job to its end, and gives its callback."""
        return self.receiver.wait(self.submit(infohashes, **overrides))

    def post(self, body, path="/soap", **options):
        headers = {"Content-Type": "text/xml"} | options.pop("headers", {})
        return requests.post(self.base + path, data=body, headers=headers, timeout=30, **options)

    def rows(self, sql, *parameters, dbname="catalogue"):
        return sqlite_rows(self.folder / f"data/catalogues/{dbname}.sqlite3", sql, *parameters)

    def ledger(self, sql, *parameters):
        return sqlite_rows(self.folder / "data/ledger.sqlite3", sql, *parameters)

    def command(self, *arguments, **options):
        return infoant(self.folder, *arguments, **self.settings | options)

    def ledger_locked(self):
        return sqlite_locked(self.folder / "data/ledger.sqlite3")

    def freeze(self, pid):
        """Between writes. Frozen in one, it would keep SQLite's lock until gunicorn killed it."""
        with sqlite_locked(self.folder / "data/catalogues/catalogue.sqlite3"), self.ledger_locked():
            suspend(pid)

    def events(self, name, session_id=None):
        """The level and the rest of each line of that event."""
        session = "" if session_id is None else f" sessionId={session_id}"
        pattern = rf"^\S+ \S+ (\w+) \[\d+\] {re.escape(name)}{session}\b(.*)$"
        return re.findall(pattern, self.log, re.MULTILINE)

    def _answers(self):
        self.must_run()
        with contextlib.suppress(requests.RequestException):
            return requests.get(
                f"{self.base}/healthz", timeout=5, verify=self.settings.get("tls_cert", True)
            ).ok
        return False

    def _is_gone(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) != 0


def envelope(operation, inner=""):
    return (
        '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>'
        f'<{operation} xmlns="urn:infoant:crawl:1">{inner}</{operation}></s:Body></s:Envelope>'
    ).encode()


def elements(**values):
    return "".join(
        f"<{name}>{each}</{name}>"
        for name, value in values.items()
        for each in (value if isinstance(value, list) else [value])
        if each is not None
    )

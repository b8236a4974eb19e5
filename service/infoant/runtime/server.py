"""Runs the service under gunicorn, which also keeps alive the workers of a node with no port."""

import ctypes
import gc
import os
import signal
import ssl
import sys
import time
from contextlib import suppress
from socket import AF_INET, AF_INET6, create_server, socket
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from infoant import events
from infoant.api.watches import check_watch
from infoant.dht.node import libtorrent
from infoant.errors import BadSetting, InfoantError
from infoant.fetch.loop import raise_open_file_limit
from infoant.ledger.nodes import NodeRegistry
from infoant.pages.profiles import Profiles
from infoant.pages.video import require_known_fields
from infoant.rules import load_rules
from infoant.runtime.app import App
from infoant.runtime.bootstrap import console_target, join_cluster, open_job_ledger
from infoant.runtime.http_worker import HttpWorker, max_connections
from infoant.runtime.paths import Paths
from infoant.runtime.secret_key import SecretKey
from infoant.settings import Settings
from infoant.soap.callback import callback_writer
from infoant.sql.sqlite import inode_of
from infoant.torrents.archive import open_archive
from infoant.torrents.geoip import open_geoip
from infoant.util.threads import StartWatchdog, keep_to_core, usable_cores
from infoant.web.router import Router
from infoant.worker.periodic import PeriodicTask

_GRACE_SECONDS = 12
_M_ARENA_MAX = -8  # from glibc's malloc.h


def default_workers() -> int:
    return len(usable_cores())


def listen(host: str, port: int) -> socket:
    family = AF_INET6 if ":" in host else AF_INET
    try:
        return create_server((host, port), family=family, backlog=2048, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InfoantError(f"cannot listen on {host} port {port}: {cause}") from None


def prepare(settings: Settings, paths: Paths, node: str = "") -> SecretKey:
    """Checks all that could stop a worker from starting, so that the error is reported once."""
    paths.create()
    database = open_job_ledger(settings, paths)
    key = SecretKey(settings, paths.secret_key, database)
    if member := join_cluster(settings, paths, database, key.vault):
        member.redis.check()
    if node:
        NodeRegistry(database).take_name(node)
    database.engine.dispose()
    open_archive(settings)
    console_target(settings)
    open_geoip(settings.geoip)
    for watch in settings.watch:
        check_watch(watch)
    if settings.dht:
        libtorrent()
    load_rules(settings.rules)
    require_known_fields(settings.video, Profiles(settings.profiles))
    callback_writer(settings)
    if settings.tls_key and not settings.tls_cert:
        raise BadSetting("INFOANT_TLS_KEY", "needs INFOANT_TLS_CERT too")
    if settings.tls_cert:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password=lambda: "")
        except OSError:
            problem = "it and INFOANT_TLS_KEY are not a PEM certificate and its unencrypted key"
            raise BadSetting("INFOANT_TLS_CERT", problem) from None
    return key


def serve(
    settings: Settings,
    paths: Paths,
    key: SecretKey,
    listener: socket | None,
    *,
    workers: int,
    node: str = "",
) -> None:
    """Ends the process when it is told to stop. `key` is from `prepare`."""
    raise_open_file_limit()
    _Server(settings, paths, key, listener, workers, node).run()


class _Log(Logger):
    def setup(self, _: object) -> None:
        """Does nothing more, since logging.yaml has set up the handlers."""
        self.error_log.propagate = True


class _Server(BaseApplication):
    def __init__(
        self,
        settings: Settings,
        paths: Paths,
        key: SecretKey,
        listener: socket | None,
        workers: int,
        node: str,
    ) -> None:
        self._node = node
        self._settings = settings
        self._paths = paths
        self._key = key
        self._ledger_inode = inode_of(paths.ledger)
        self._rules = load_rules(settings.rules)  # once, so that all workers have the same
        self._profiles = Profiles(settings.profiles)  # so that a bad edit stops no new worker
        self._app: App | None = None
        self._watchdog = StartWatchdog(looks=4)
        self._options = {
            "bind": [f"fd://{listener.detach()}"] if listener else [],
            "workers": workers,
            "worker_class": HttpWorker,
            "worker_connections": max_connections(),
            "threads": max_connections() // 2,  # so that at most half are kept alive
            "keepalive": settings.keep_alive,
            "graceful_timeout": _GRACE_SECONDS,
            "limit_request_line": 8190,  # for a magnet link in the search box
            "logger_class": _Log,
            "proc_name": "infoant",
            "control_socket_disable": True,
            "forwarded_allow_ips": "",  # access.py decides which proxies to believe
            "certfile": settings.tls_cert and str(settings.tls_cert),
            "keyfile": settings.tls_key and str(settings.tls_key),
            "pre_fork": lambda arbiter, worker: self._before_fork(arbiter, worker),
            "post_fork": _move_to_core,
            "worker_exit": lambda _arbiter, _worker: self._hand_over(),
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Router:
        _tune_interpreter()
        try:
            app = App(
                self._settings,
                self._paths,
                self._rules,
                self._profiles,
                self._key.vault,
                self._node,
            )
            app.start()
            PeriodicTask("watching the data folder", self._watch_files, every=1).start()
            PeriodicTask("watching threads start", self._end_if_stuck, every=1).start()
        except Exception as error:
            # Left to gunicorn, this would stop the whole service, for a disk that is full just now.
            events.unexpected(error, "starting a worker")
            time.sleep(1)
            sys.exit(1)
        self._app = app
        return app.wsgi

    def _before_fork(self, arbiter: Any, worker: Any) -> None:
        _choose_core(arbiter, worker)
        if self._has_lost_ledger():  # here, so that one process alone makes the new one
            cause = "it was deleted or replaced; the jobs and callbacks that it held are lost"
            events.ledger_lost(file=self._paths.ledger, cause=cause)
            with events.surviving("making a new ledger"):
                self._paths.create()
                open_job_ledger(self._settings, self._paths).engine.dispose()
            self._ledger_inode = inode_of(self._paths.ledger)

    def _watch_files(self) -> None:
        if self._has_lost_ledger():
            os.kill(os.getpid(), signal.SIGTERM)
        else:
            self._key.restore_file()

    def _end_if_stuck(self) -> None:
        """Nothing can wake the thread that waits, so gunicorn must start another worker."""
        if self._watchdog.is_stuck():
            try:
                events.service_error(cause="a new thread died for lack of memory; this worker ends")
                self._hand_over()
            finally:
                os._exit(1)

    def _has_lost_ledger(self) -> bool:
        return not self._settings.in_cluster and inode_of(self._paths.ledger) != self._ledger_inode

    def _hand_over(self) -> None:
        """Stops the app's daemon threads in order. The arbiter calls this too, but has no app."""
        if self._app:
            self._app.stop()
            for handler in events.notify_log.handlers:
                handler.flush()


def _choose_core(arbiter: Any, worker: Any) -> None:
    """Only with one worker for each core, since then none can find an idle core by moving."""
    cores, taken = usable_cores(), [each.core for each in arbiter.WORKERS.values()]
    worker.core = min(cores, key=taken.count) if arbiter.num_workers == len(cores) else None


def _move_to_core(_arbiter: object, worker: Any) -> None:
    if worker.core is not None:
        keep_to_core(worker.core)


def _tune_interpreter() -> None:
    """For a long-lived process with many threads. Call it after imports, before threads start."""
    gc.freeze()  # or each full collection would scan all the libraries, and stall every thread
    gc.set_threshold(20_000)
    sys.setswitchinterval(0.002)  # a SOAP call waits for the GIL dozens of times, behind the crawl
    # glibc would spread the threads over many heaps, each of which keeps what it once needed.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)

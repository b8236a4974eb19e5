"""Runs the service under gunicorn, which also keeps alive the workers of a node with no port."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from socket import socket
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from infoant.core import events
from infoant.core.periodic import PeriodicTask
from infoant.core.sql.sqlite import inode_of
from infoant.core.threads import StartWatchdog, keep_to_core, usable_cores
from infoant.server.app import App
from infoant.server.bootstrap import open_job_ledger
from infoant.server.gunicorn_worker import HttpWorker, max_connections
from infoant.server.startup import Startup
from infoant.web.application import WebApplication

_GRACE_SECONDS = 12


def serve(startup: Startup, listener: socket | None) -> None:
    """Ends the process when it is told to stop."""
    _Server(startup, listener).run()


@contextmanager
def serving(startup: Startup, listener: socket) -> Iterator[None]:
    """Serves in a child process, which also ends if this one is killed."""
    with listener:
        forking = multiprocessing.get_context("fork")
        process = forking.Process(target=_serve_as_child, args=(startup, listener))
        process.start()
    try:
        yield
    finally:
        process.terminate()
        process.join()


def _serve_as_child(startup: Startup, listener: socket) -> None:
    os.setsid()  # Ctrl-C is for the command, which needs the service to cancel its jobs
    threading.Thread(target=_end_with_parent, daemon=True).start()
    serve(startup, listener)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


class _Log(Logger):
    """gunicorn's logger, adapted to the service's own logging."""

    def setup(self, _: object) -> None:
        """Does nothing more, since logging.yaml has set up the handlers."""
        self.error_log.propagate = True


class _Server(BaseApplication):
    """The gunicorn application, which starts an App in each worker."""

    def __init__(self, startup: Startup, listener: socket | None) -> None:
        self._startup = startup
        self._settings = settings = startup.settings
        self._paths = startup.paths
        self._ledger_inode = inode_of(self._paths.ledger)
        self._app: App | None = None
        self._watchdog = StartWatchdog(looks=4)
        self._options = {
            "bind": [f"fd://{listener.detach()}"] if listener else [],
            "workers": settings.workers or len(usable_cores()),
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

    def load(self) -> WebApplication:
        """Starts this worker's App, and returns its WSGI application."""
        try:
            app = self._startup.start_app()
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
            self._startup.key.restore_file()

    def _end_if_stuck(self) -> None:
        """Ends this worker if a thread's start hangs.

        Nothing can wake the thread that waits for it, so gunicorn must start another worker.
        """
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


def _choose_core(arbiter: Any, worker: Any) -> None:
    """Picks a core for a new worker to keep to.

    It does so only with one worker for each core, since then none can find an idle core by moving.
    """
    cores = usable_cores()
    taken = [each.core for each in arbiter.WORKERS.values()]
    worker.core = min(cores, key=taken.count) if arbiter.num_workers == len(cores) else None


def _move_to_core(_arbiter: object, worker: Any) -> None:
    if worker.core is not None:
        keep_to_core(worker.core)

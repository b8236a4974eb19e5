"""Starts `infoant` as a fork of a process that has done its imports.

Those take over a second, and the suite starts hundreds of commands.
"""

import gc
import json
import logging
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import time
from pathlib import Path

import infoant.cli
from infoant.core.timers import timers
from infoant.torrents.rules import load_rules

_FORKS = multiprocessing.get_context("forkserver")
_COMMANDS = [each.name for each in pkgutil.iter_modules(infoant.cli.__path__, "infoant.cli.")]
# This module comes last, or the others' patterns would push the rules' out of the cache of `re`.
_FORKS.set_forkserver_preload(
    [*_COMMANDS, "infoant.jobs.cluster.member", "psycopg", "pytest", __name__]
)
load_rules()  # so that forks find the patterns compiled


class Fork:
    """As much of Popen as the tests use. `streams` are the paths of stdin, stdout and stderr."""

    def __init__(self, arguments, folder, env, streams):
        self._process = _FORKS.Process(target=_run, args=(arguments, folder, env, streams))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("infoant", timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)


def _run(arguments, folder, env, streams):
    gc.freeze()  # or the collector would copy every page
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    for name, seconds in json.loads(env.get("INFOANT_TEST_TIMERS", "{}")).items():
        assert hasattr(timers, name), name
        setattr(timers, name, seconds)
    for number, (path, mode) in enumerate(zip(streams, "raa", strict=True)):
        with Path(path).open(mode) as stream:
            os.dup2(stream.fileno(), number)
    with open(0) as sys.stdin:
        try:
            infoant.cli.main(arguments, prog_name="infoant")
        finally:
            logging.shutdown()  # multiprocessing skips the exit handlers

"""A real cluster: Redis, a ledger and a catalogue on PostgreSQL, a front, and nodes."""

import contextlib
import re
import signal
import subprocess

import redis

from tests.support import free_port, program, wait_for
from tests.support.service import Process, Service, suspend

REDIS_PASSWORD = "redis-password"
SECRET_KEY = "a key that all the nodes share"


class Redis:
    """It saves nothing, so it always starts empty."""

    def __init__(self, *options, server=None):
        self._options, self._server = options, server or program("redis-server", "redis-server")
        self.port = free_port()
        self.url = f"redis://:{REDIS_PASSWORD}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        options = f"--bind 127.0.0.1 --port {self.port} --requirepass {REDIS_PASSWORD} --save"
        command = [self._server, *options.split(), "", *self._options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(self._answers)
        return self

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()

    def _answers(self):
        with contextlib.suppress(redis.RedisError):
            return self.client.ping()
        return False


class Cluster(Service):
    """Stands in for a Service. It starts with one node of `workers` processes, if any."""

    def __init__(self, folder, receiver, postgresql, *, workers=1, redis=None, **settings):
        self._stack = contextlib.ExitStack()
        self.redis = self._stack.enter_context(redis or Redis())
        self.ledger_db, self.db = (
            self._stack.enter_context(postgresql.database()) for _ in range(2)
        )
        shared = {
            "ledger": self.ledger_db.option,
            "broker": self.redis.url,
            "secret_key": SECRET_KEY,
            "console_db": self.db.option,
        }
        super().__init__(folder, receiver, workers=1, **shared | settings)
        self.nodes = [self._node("first", workers)] if workers else []

    @property
    def database(self):
        return self.db.target

    @property
    def crawler(self):
        return self.nodes[0]

    def start(self):
        for node in self.nodes:
            node.launch()
        super().start()
        for node in self.nodes:
            self.wait_for(node)
        return self

    def add_nodes(self, *names, **settings):
        new = [self._node(name, 1, **settings).launch() for name in names]
        self.nodes += new
        for node in new:
            self.wait_for(node)
        return new

    def wait_for(self, node):
        joined = re.compile(rf'node\.joined node="?{node.name}"? ')
        wait_for(lambda: node.must_run() and joined.search(self.log, node.log_start), 90)

    def kill(self):
        for node in self.nodes:
            node.kill()
        super().kill()

    def __exit__(self, *_):
        with self._stack:
            self.kill()

    def workers(self):
        return [pid for node in self.nodes for pid in node.workers()]

    def rows(self, sql, *parameters):
        return self.db.dicts(sql, *parameters)

    def ledger(self, sql, *parameters):
        return self.ledger_db.dicts(sql, *parameters)

    @contextlib.contextmanager
    def ledger_locked(self):
        with self.ledger_db.connect() as connection:
            connection.exec_driver_sql("LOCK job, chunk IN EXCLUSIVE MODE")
            yield

    def freeze(self, pid):
        """Between writes. Frozen in one, it would keep its locks until PostgreSQL ended it."""
        with self.ledger_locked():
            suspend(pid)

    def _node(self, name, workers, **settings):
        own = self.settings | {"data_dir": self.folder / name} | settings
        node = Process(self.folder, ["worker", f"--name={name}", f"--workers={workers}"], own)
        node.name = name
        return node

"""Throwaway database servers on free loopback ports."""

import contextlib
import functools
import getpass
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import pytest
import sqlalchemy as sa

from infoant.catalogue.engines import DRIVERS
from infoant.catalogue.target import Target
from infoant.soap.client import database_arguments
from tests.support import free_port, missing, program, wait_for

PASSWORD = "p@ss/w%40rd:é #1"


@dataclass
class Database:
    target: Target
    url: sa.URL

    @property
    def option(self):
        return self.url.render_as_string(hide_password=False)

    @property
    def arguments(self):
        path = Path(self.target.name)
        return database_arguments(
            self.target if self.target.host else Target("embedded", path.stem)
        )

    def embedded_in(self, service, name):
        path = str(service.folder / f"data/catalogues/{name}.sqlite3")
        return Database(replace(self.target, name=path), self.url.set(database=path))

    @contextlib.contextmanager
    def connect(self):
        with _engine(self.url).connect() as connection:
            yield connection

    def run(self, *statements):
        with self.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            for each in statements:
                connection.execute(
                    sa.text(each.replace(":", r"\:")) if isinstance(each, str) else each
                )

    def run_script(self, script):
        """With the database's own client, in its least careful mode. Returns the errors."""
        kind, name, host, port, user, password, *_ = astuple(self.target)
        if kind == "mssql":
            try:
                return self.run(script) or ""
            except sa.exc.DBAPIError as error:
                return str(error.orig)
        client, package, *arguments = {
            "sqlite": ["sqlite3", "sqlite3", name],
            "postgresql": [
                "psql",
                "postgresql",
                "-Xq",
                f"-h{host}",
                f"-p{port}",
                f"-U{user}",
                name,
            ],
            "mysql": [
                *("mariadb", "mariadb-server", "--no-defaults", "--force"),
                *("--default-character-set=utf8mb4", f"-h{host}", f"-P{port}", f"-u{user}", name),
            ],
        }[kind]
        return subprocess.run(
            [program(client, package), *arguments],
            input=script,
            env=os.environ | {"PGPASSWORD": password, "MYSQL_PWD": password},
            capture_output=True,
            text=True,
        ).stderr

    def rows(self, query):
        with self.connect() as connection:
            return [
                tuple(row)
                for row in connection.execute(sa.text(query) if isinstance(query, str) else query)
            ]

    def dicts(self, sql, *parameters):
        """As `sqlite_rows`, on PostgreSQL."""
        with self.connect() as connection, connection.begin():
            result = connection.exec_driver_sql(sql.replace("?", "%s"), parameters)
            return list(map(dict, result.mappings())) if result.returns_rows else []

    def tables(self):
        with self.connect() as connection:
            return set(sa.inspect(connection).get_table_names())

    def as_user(self, user, password=PASSWORD):
        target = replace(self.target, user=user, password=password)
        return Database(target, self.url.set(username=user, password=password))

    def named(self, name):
        return Database(replace(self.target, name=name), self.url.set(database=name))


@functools.cache
def _engine(url):
    # PyMySQL would send a str password as Latin-1.
    options = {"password": url.password.encode()} if url.get_backend_name() == "mysql" else {}
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)


def new_name():
    return f"t{uuid.uuid4().hex[:12]}"


@contextlib.contextmanager
def sqlite(folder):
    path = str(folder / "catalogue.sqlite3")
    yield Database(Target("sqlite", path), sa.URL.create("sqlite", database=path))


class ThrowawayServer:
    parent = None  # of its folder

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="infoant-test-", dir=self.parent))
        self.port = free_port()
        self.account = {"user": "nobody"} if os.geteuid() == 0 else {}  # neither runs as root
        if self.account:
            shutil.chown(self.folder, "nobody")
        target = Target(self.type, self.first_database, "127.0.0.1", self.port, "admin", PASSWORD)
        url = sa.URL.create(
            DRIVERS[self.type], "admin", PASSWORD, "127.0.0.1", self.port, target.name
        )
        self.admin = Database(target, url)
        self.initialise()
        self.start()
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def call(self, *command):
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **self.account)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, **self.account
            )
        wait_for(self._answers, 60)

    def signal(self, number):
        """To the server and its children, which PostgreSQL puts in groups of their own."""
        subprocess.run(["pkill", f"-{number}", "-P", str(self.process.pid)])
        self.process.send_signal(number)

    @contextlib.contextmanager
    def database(self):
        self.admin.run(f"CREATE DATABASE {(name := new_name())} {self.database_options}")
        yield self.admin.named(name)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(sa.exc.OperationalError):
            return self.admin.rows("SELECT 1")
        return False


class PostgreSQL(ThrowawayServer):
    type, first_database, database_options = "postgresql", "postgres", ""

    def __init__(self, *, fsync=False):
        self.fsync = fsync

    def initialise(self):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.bin = Path(program("initdb", "postgresql", *installed)).resolve().parent
        (self.folder / "password").write_text(PASSWORD)
        options = (
            "-D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        )
        self.call(self.bin / "initdb", *options.split())

    def command(self):
        # The time zone is far from UTC, to show up any time that is not stored as UTC.
        options = (
            f"-D data -h 127.0.0.1 -c fsync={self.fsync} -c timezone=Asia/Tokyo"
            " -c max_connections=200"
            " -c shared_memory_type=mmap -c dynamic_shared_memory_type=mmap"  # or a kill leaks it
        )
        return [self.bin / "postgres", *options.split(), "-k", "", "-p", str(self.port)]

    def crash(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


class MariaDB(ThrowawayServer):
    # A database that is not Unicode by default, as many older ones are.
    type, first_database, database_options = "mysql", "mysql", "CHARACTER SET latin1"

    def initialise(self):
        self.options = [
            "--no-defaults",
            f"--datadir={self.folder}/data",
            f"--tmpdir={self.folder}",  # or it would delete another server's temporary tables
            "--innodb-log-file-size=8M",
        ]
        self.call(program("mariadb-install-db", "mariadb-server"), *self.options, "--skip-test-db")
        grant = f"GRANT ALL ON *.* TO admin@'%' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;"
        (self.folder / "init.sql").write_text(f"SET NAMES utf8mb4;\n{grant}\n")

    def command(self):
        return [
            program("mariadbd", "mariadb-server"),
            *self.options,
            *("--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"),
            *(f"--init-file={self.folder}/init.sql", "--innodb-flush-log-at-trx-commit=0"),
        ]


class MySQL(MariaDB):
    def __init__(self, version):
        self.home = from_conda(f"mysql-server-{version}")

    def initialise(self):
        self.account = {}  # its folder may be closed to others, and it can be told to run as root
        self.options = [
            *("--no-defaults", f"--datadir={self.folder}/data", f"--user={getpass.getuser()}"),
            *("--innodb-redo-log-capacity=8M", "--innodb-flush-method=nosync", "--skip-log-bin"),
            *("--innodb-doublewrite=OFF", "--performance-schema=OFF", "--mysqlx=OFF"),
        ]
        self.call(self.home / "bin/mysqld", *self.options, "--initialize-insecure")
        (self.folder / "init.sql").write_text(
            f"SET NAMES utf8mb4;\nCREATE USER admin IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO admin WITH GRANT OPTION;\n"
        )

    def command(self):
        return [self.home / "bin/mysqld", *super().command()[1:]]


class PgBouncer(ThrowawayServer):
    """In transaction mode, in front of a PostgreSQL."""

    type, first_database, database_options = "postgresql", "postgres", ""

    def __init__(self, postgresql):
        self.behind = postgresql

    def initialise(self):
        (self.folder / "users").write_text(f'"admin" "{PASSWORD}"\n')
        (self.folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.behind.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 4\nserver_round_robin = 1\n"
        )

    def command(self):
        return [program("pgbouncer", "pgbouncer"), "ini"]


def from_conda(name):
    folder = Path(sys.prefix, "share", name)
    return folder if folder.is_dir() else missing(f"{name} is not installed; run `make databases`")


class SQLServer:
    """One that the developer has started: none can be installed from Debian."""

    def __enter__(self):
        if not (url := os.environ.get("INFOANT_TEST_MSSQL_URL")):
            pytest.skip("INFOANT_TEST_MSSQL_URL is not set")
        self.admin = Database(
            Target.from_option(url), sa.make_url(url).set(drivername=DRIVERS["mssql"])
        )
        return self

    def __exit__(self, *_):
        pass

    @contextlib.contextmanager
    def database(self):
        self.admin.run(f"CREATE DATABASE {(name := new_name())}")
        yield self.admin.named(name)
        self.admin.run(
            f"ALTER DATABASE {name} SET SINGLE_USER WITH ROLLBACK IMMEDIATE",
            f"DROP DATABASE {name}",
        )


SERVERS = {"postgresql": PostgreSQL, "mysql": MariaDB, "mssql": SQLServer}

import contextlib
import functools
import os
import shutil
from pathlib import Path

import hypothesis
import pytest

from tests.support import databases
from tests.support.catalogues import pools
from tests.support.cluster import Cluster
from tests.support.fetching import Client
from tests.support.ledger import Store
from tests.support.service import Service
from tests.support.web import Cache, Receiver, Server

pytest_plugins = ["tests.support.site_fixtures"]

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=200
)
hypothesis.settings.load_profile("quick")
os.environ["no_proxy"] = "*"

# On a disk, making and deleting the tests' hundreds of databases is slow.
_MEMORY = Path("/dev/shm")
if _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > 6 * 2**30:
    databases.ThrowawayServer.parent = _MEMORY


@pytest.fixture(scope="session")
def database_servers():
    """Gives the session's server of a type, started when it is first asked for."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda kind: stack.enter_context(databases.SERVERS[kind]()))


@pytest.fixture(
    params=["sqlite", *(pytest.param(each, marks=pytest.mark.matrix) for each in databases.SERVERS)]
)
def db(request, database_servers, tmp_path):
    """An empty database of each type in turn."""
    with (
        database_servers(request.param).database()
        if request.param != "sqlite"
        else databases.sqlite(tmp_path) as database
    ):
        yield database


@pytest.fixture
def catalogue(db):
    catalogue = pools().check(db.target)
    yield catalogue
    catalogue.close()


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "ledger.sqlite3")
    yield store
    store.database.engine.dispose()


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def web(stack):
    return lambda answer, **options: stack.enter_context(Server(answer, **options))


@pytest.fixture
def client(stack, tmp_path):
    """Makes a fetch loop with the given limits."""
    return lambda **limits: stack.enter_context(contextlib.closing(Client(tmp_path, **limits)))


@pytest.fixture
def cache(stack):
    return stack.enter_context(Cache())


@pytest.fixture
def receiver(stack):
    return stack.enter_context(Receiver())


@pytest.fixture
def mode():
    """Tests marked `both_modes` get "cluster" too."""
    return "embedded"


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_modes"):
        metafunc.parametrize("mode", ["embedded", "cluster"])


def pytest_itemcollected(item):
    """A test's repeat on a cluster or on MariaDB belongs to `make test-matrix`."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(isinstance(each, str) and each in ("cluster", "mysql") for each in values):
        item.add_marker("matrix")


@pytest.fixture
def cluster(stack, tmp_path, cache, receiver, database_servers):
    """Starts a cluster of this test's own, with the given settings."""
    return lambda **settings: stack.enter_context(
        Cluster(
            tmp_path,
            receiver,
            database_servers("postgresql"),
            **{"caches": cache.template} | settings,
        )
    )


@pytest.fixture
def serve(mode, cluster, stack, tmp_path, cache, receiver):
    """Starts a service of this test's own, with the given settings."""
    if mode == "cluster":
        return cluster
    return lambda **settings: stack.enter_context(
        Service(tmp_path, receiver, **{"caches": cache.template} | settings)
    )


@pytest.fixture
def service(mode, request):
    """A service that a module's tests share. They keep apart by their hashes and session ids."""
    return request.getfixturevalue(f"shared_{mode}")


@pytest.fixture(scope="module")
def shared_embedded(tmp_path_factory):
    yield from _shared(Service, tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory, database_servers):
    yield from _shared(Cluster, tmp_path_factory.mktemp("shared"), database_servers("postgresql"))


def _shared(kind, folder, *arguments):
    with Cache() as cache, Receiver() as receiver:
        settings = {"caches": cache.template, "log_level": "DEBUG", "max_files": 0, "retries": 1}
        with kind(folder, receiver, *arguments, **settings) as service:
            service.cache = cache
            yield service
            assert "Traceback" not in service.log
            assert not service.events("service.error")

"""How a cluster's rate grows with its nodes, when waiting for the cache is the limit."""

import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks import cpu_seconds, print_table, seconds_to_callback
from benchmarks.corpus import Corpus
from benchmarks.servers import folder_in_memory, nginx, write_torrents
from tests.support.cluster import Cluster
from tests.support.databases import PostgreSQL
from tests.support.service import Service
from tests.support.web import Receiver

LATENCY, THREADS, EACH_NODE = 0.2, 16, 2000
NODES, LOAD_AT = (1, 2, 4, 8), 4
SETTINGS = {"threads": THREADS, "host_connections": 1000}


@contextmanager
def cluster_of(postgresql: PostgreSQL, caches: list[str]) -> Iterator[Cluster]:
    """A node for each cache."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        Cluster(Path(folder), receiver, postgresql, workers=0, **SETTINGS) as cluster,
    ):
        for number, cache in enumerate(caches):
            cluster.add_nodes(f"node {number}", caches=cache)
        yield cluster


def load_so_far(cluster: Cluster) -> Counter[str]:
    time.sleep(1.5)  # for PostgreSQL's statistics
    [ledger] = cluster.ledger(
        "SELECT xact_commit + xact_rollback AS n, active_time FROM pg_stat_database "
        "WHERE datname = current_database()"
    )
    [chunks] = cluster.ledger("SELECT count(*) AS n FROM chunk")
    redis = cluster.redis.client.info()
    return Counter(
        {
            "Chunks": chunks["n"],
            "Ledger transactions": ledger["n"],
            "Ledger busy, ms": ledger["active_time"],
            "Redis commands": redis["total_commands_processed"],
            "Redis CPU, ms": 1000 * (redis["used_cpu_sys"] + redis["used_cpu_user"]),
            "Nodes' CPU, ms": 1000 * sum(map(cpu_seconds, cluster.workers())),
        }
    )


def split_equally(postgresql: PostgreSQL, caches: list[str], hashes: list[str]) -> float:
    """Separate services, each given its part beforehand."""
    with ExitStack() as stack:
        receiver, db = (stack.enter_context(each) for each in (Receiver(), postgresql.database()))
        folders = [stack.enter_context(tempfile.TemporaryDirectory()) for _ in caches]
        services = [
            stack.enter_context(Service(folder, receiver, workers=1, caches=cache, **SETTINGS))
            for folder, cache in zip(folders, caches, strict=True)
        ]
        began = time.monotonic()
        parts = (hashes[number :: len(caches)] for number in range(len(caches)))
        for session_id in [each.submit(next(parts), **db.arguments) for each in services]:
            assert receiver.wait(session_id, seconds=900)["status"] == 0
        return time.monotonic() - began


def main(rounds: int = 3) -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(folder_in_memory())
        hashes = write_torrents(folder, Corpus().torrents(EACH_NODE * max(NODES)))
        postgresql = stack.enter_context(PostgreSQL(fsync=True))
        url = stack.enter_context(nginx(folder))
        quick, slow = (f"{url}/after/{each}/{{hash}}" for each in (LATENCY, 10 * LATENCY))
        rows, loads, rates = {}, {}, {}
        for nodes in NODES:
            batch, seconds = hashes[: EACH_NODE * nodes], []
            for _ in range(rounds):
                with cluster_of(postgresql, [quick] * nodes) as cluster:
                    before = load_so_far(cluster)
                    seconds.append(seconds_to_callback(cluster, batch))
                    load = load_so_far(cluster) - before
            rates[nodes] = len(batch) / statistics.median(seconds)
            rows[f"{nodes} nodes"] = f"{rates[nodes]:.0f} a second, {rates[nodes] / rates[1]:.2f}×"
            if nodes == LOAD_AT:
                chunks = load.pop("Chunks")
                for name, amount in load.items():
                    loads[f"{name}, for each chunk of {len(batch) / chunks:.0f}"] = (
                        f"{amount / chunks:.1f}"
                    )

        batch, caches = hashes[: EACH_NODE * 2], [quick, quick, quick, slow]
        with cluster_of(postgresql, caches) as cluster:
            rows["One of 4 slowed: shared queue"] = f"{seconds_to_callback(cluster, batch):.0f} s"
        rows["One of 4 slowed: equal split"] = f"{split_equally(postgresql, caches, batch):.0f} s"
    print_table(rows | loads)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

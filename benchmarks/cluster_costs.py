"""What a cluster of a front and three nodes asks of Redis, the ledger and the CPU."""

import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks import cpu_seconds, print_table, seconds_to_callback, spread
from benchmarks.corpus import Corpus
from benchmarks.servers import folder_in_memory, nginx, write_torrents
from tests.support.cluster import Cluster
from tests.support.databases import PostgreSQL
from tests.support.service import Service
from tests.support.web import Receiver

NODES, JOB, IDLE_SECONDS = 3, 2000, 15

Figures = Iterator[tuple[str, float]]


class CountingPostgreSQL(PostgreSQL):
    def command(self) -> list[object]:
        return [*super().command(), "-c", "shared_preload_libraries=pg_stat_statements"]


def totals(cluster: Cluster) -> Counter[str]:
    [ledger] = cluster.ledger(
        "SELECT sum(calls) AS statements, (SELECT count(*) FROM chunk) AS chunks "
        "FROM pg_stat_statements JOIN pg_database ON oid = dbid WHERE datname = current_database()"
    )
    redis = cluster.redis.client.info("everything")
    processes = [*cluster.workers(), *Service.workers(cluster), cluster.redis.process.pid]
    return Counter(
        chunks=ledger["chunks"],
        statements=int(ledger["statements"]),
        commands=redis["total_commands_processed"],  # with those inside scripts
        # Dramatiq adds each message that it hands out to a set, and nothing else uses one.
        deliveries=redis.get("cmdstat_sadd", {"calls": 0})["calls"],
        cpu=sum(map(cpu_seconds, processes)),
    )


def embedded_cpu(postgresql: PostgreSQL, hashes: list[str], settings: dict[str, object]) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        postgresql.database() as db,
        Service(folder, receiver, workers=2, **settings) as service,
    ):
        seconds_to_callback(service, hashes[JOB:], **db.arguments)
        before = sum(map(cpu_seconds, service.workers()))
        seconds_to_callback(service, hashes[:JOB], **db.arguments)
        return sum(map(cpu_seconds, service.workers())) - before


def one_round(postgresql: PostgreSQL, hashes: list[str], settings: dict[str, object]) -> Figures:
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        Cluster(Path(folder), receiver, postgresql, workers=0, **settings) as cluster,
    ):
        cluster.add_nodes(*(f"node {number}" for number in range(NODES)))
        cluster.ledger_db.run("CREATE EXTENSION pg_stat_statements")
        time.sleep(2)
        before = totals(cluster)
        time.sleep(IDLE_SECONDS)
        idle = totals(cluster) - before
        seconds_to_callback(cluster, hashes[JOB:])
        before = totals(cluster)
        seconds_to_callback(cluster, hashes[:JOB])
        job = totals(cluster) - before
    yield "Idle: Redis commands a second", idle["commands"] / IDLE_SECONDS
    yield "Idle: ledger statements a second", idle["statements"] / IDLE_SECONDS
    yield "Deliveries of a chunk", job["deliveries"] / job["chunks"]
    yield "Redis commands for each torrent", job["commands"] / JOB
    yield (
        "CPU against the embedded service",
        job["cpu"] / embedded_cpu(postgresql, hashes, settings),
    )


def main(rounds: int = 3) -> None:
    figures = defaultdict(list)
    with ExitStack() as stack:
        folder = stack.enter_context(folder_in_memory())
        hashes = write_torrents(folder, Corpus().torrents(2 * JOB))  # one job to warm up
        postgresql = stack.enter_context(CountingPostgreSQL(fsync=True))
        url = stack.enter_context(nginx(folder))
        # The rate is above what the machine reaches, but its bookkeeping is on.
        settings = {"caches": f"{url}/{{hash}}", "host_connections": 16, "host_rate": 5000}
        for _ in range(rounds):
            for name, value in one_round(postgresql, hashes, settings):
                figures[name].append(value)
    print_table({name: spread(values, ".1f", "") for name, values in figures.items()})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

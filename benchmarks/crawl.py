"""Torrents a second beside Scrapy, and how quickly the service answers while it crawls."""

import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from operator import truediv
from pathlib import Path

from benchmarks import CORES, cpu_seconds, peak_mb, rivals, seconds_to_callback, spread
from benchmarks.corpus import Corpus
from benchmarks.servers import folder_in_memory, nginx, write_torrents
from infoant.soap.client import SoapClient
from tests.support import wait_for
from tests.support.databases import PostgreSQL
from tests.support.service import Service
from tests.support.web import Receiver

BATCH, LARGEST = 20_000, 100_000
LATENCY, MANY_CONNECTIONS = 0.1, 256
CALLS, SMALL_JOBS = 200, 10
IDLE_SECONDS = 15

Figures = Iterator[tuple[str, float]]


@contextmanager
def service_for(url: str, connections: int = rivals.CONNECTIONS) -> Iterator[Service]:
    settings = {"caches": url + "/{hash}", "host_connections": connections, "workers": CORES}
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        Service(folder, receiver, **settings) as service,
    ):
        time.sleep(1)  # for every worker to have started, as Scrapy's start is left out too
        yield service


def rival(kind: str, url: str, hashes: list[str], processes: int) -> float:
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/db")) as db:
        db.executescript(rivals.SCHEMA)
        running = []
        for number in range(processes):
            (part := Path(folder, str(number))).write_text("\n".join(hashes[number::processes]))
            command = [sys.executable, "-m", rivals.__name__, kind, url, part, f"{folder}/db"]
            running.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        seconds = max(float(each.communicate()[0]) for each in running)
        assert db.execute("SELECT count(*) FROM torrent").fetchone()[0] == len(hashes) * (
            kind == "scrapy"
        )
    return len(hashes) / seconds


def rate(service: Service, hashes: list[str], **database: object) -> float:
    return len(hashes) / seconds_to_callback(service, hashes, **database)


def idle_share(service: Service) -> float:
    time.sleep(2)
    workers = service.workers()
    before = sum(map(cpu_seconds, workers))
    time.sleep(IDLE_SECONDS)
    return (sum(map(cpu_seconds, workers)) - before) / len(workers) / IDLE_SECONDS


def throughput(url: str, hashes: list[str], postgresql: PostgreSQL) -> Figures:
    """Those that are compared run close together, since a shared machine's speed drifts."""
    yield "scrapies", rival("scrapy", url, hashes, CORES)
    yield "scrapy", rival("scrapy", url, hashes, 1)
    with service_for(url) as service:
        yield "sqlite", rate(service, hashes)
        yield "known", rate(service, hashes)
        yield "idle", idle_share(service)
    with service_for(f"{url}/after/{LATENCY}", MANY_CONNECTIONS) as service:
        yield "latency", rate(service, hashes)
        yield "memory", max(map(peak_mb, service.workers()))
    with service_for(url) as service, postgresql.database() as db:
        yield "postgresql", rate(service, hashes, **db.arguments)
    yield "ceiling", rival("fetch", url, hashes, CORES)


def growth(url: str, hashes: list[str]) -> Figures:
    """A tenth of the largest batch into an empty catalogue, and again into a full one."""
    tenth = LARGEST // 10
    with service_for(url) as service:
        yield "tenth", rate(service, hashes[:tenth], dbname="small")
        yield "second tenth", rate(service, hashes[-tenth:], dbname="small")
        yield "largest", rate(service, hashes[:LARGEST])
        yield "into largest", rate(service, hashes[-tenth:])
        yield "memory", max(map(peak_mb, service.workers()))


def answers(url: str, hashes: list[str]) -> Figures:
    with service_for(url) as service:
        client = SoapClient(service.url)
        large, others = service.submit(hashes[:LARGEST]), iter(hashes[LARGEST:])
        wait_for(lambda: service.soap.status(large).stored)
        small = [[next(others) for _ in range(10)] for _ in range(SMALL_JOBS)]
        yield "small job", max(seconds_to_callback(service, each) for each in small)
        waits = []
        for number in range(CALLS):
            request = service.request(hashes[number * 100 : number * 100 + 100])
            began = time.monotonic()
            assert client.code("run", **request) == 0
            waits.append(time.monotonic() - began)
            time.sleep(0.05)
        assert not service.receiver.callbacks(large)
        yield "run", 1000 * statistics.quantiles(waits, n=100, method="inclusive")[-1]


def report(figures: dict[str, list[float]]) -> None:
    figures["allowed"] = [min(MANY_CONNECTIONS / LATENCY, each) for each in figures["sqlite"]]

    def rates(name: str) -> str:
        return spread(figures[name], ",.0f", " a second")

    def ratio(name: str, other: str, form: str = ".1f", unit: str = " times") -> str:
        return spread(list(map(truediv, figures[name], figures[other])), form, unit)

    rows = [
        ("Scrapy, one process", rates("scrapy"), ""),
        ("Scrapy, one for each core", rates("scrapies"), ""),
        ("Only fetching, on all cores", rates("ceiling"), ""),
        ("infoant into SQLite", rates("sqlite"), ""),
        ("infoant into PostgreSQL", rates("postgresql"), ""),
        ("infoant with 100 ms of latency", rates("latency"), ""),
        ("infoant, hashes already known", rates("known"), ""),
        ("SQLite, against one Scrapy", ratio("sqlite", "scrapy"), "6"),
        ("SQLite, against one for each core", ratio("sqlite", "scrapies"), "3.5"),
        ("With latency, of what is possible", ratio("latency", "allowed", ".0%", ""), "85%"),
        ("Known hashes, against new ones", ratio("known", "sqlite"), "20"),
        ("`run` beside a large job, 99%", spread(figures["run"], ".0f", " ms"), "100"),
        ("10 hashes beside 100,000, slowest", spread(figures["small job"], ".2f", " s"), "1"),
        ("Time for each, 10 times the batch", ratio("tenth", "largest", ".2f"), "1.2"),
        ("The same, 10 times the catalogue", ratio("second tenth", "into largest", ".2f"), "1.2"),
        ("An idle worker's CPU", spread(figures["idle"], ".1%", ""), "1%"),
        ("Peak memory of a process", f"{max(figures['memory']):.0f} MB", "200"),
    ]
    print("| Measure | Result | Target |\n|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def main(rounds: int = 3) -> None:
    figures = defaultdict(list)
    with ExitStack() as stack:
        folder = stack.enter_context(folder_in_memory())
        hashes = write_torrents(folder, Corpus().torrents(LARGEST * 11 // 10))
        url = stack.enter_context(nginx(folder))
        postgresql = stack.enter_context(PostgreSQL(fsync=True))
        for _ in range(rounds):
            parts = throughput(url, hashes[:BATCH], postgresql)
            for part in (parts, growth(url, hashes), answers(url, hashes)):
                for name, value in part:
                    print(f"{name}: {value:,.2f}", file=sys.stderr)
                    figures[name].append(value)
    report(figures)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Torrents a second, and CPU time for each, beside Scrapy in alternating rounds."""

import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import CORES, cpu_seconds, rivals, seconds_to_callback, spread
from benchmarks.corpus import Corpus
from benchmarks.servers import folder_in_memory, nginx, write_torrents
from infoant.soap.client import database_arguments
from tests.support.service import Service
from tests.support.web import Receiver

BATCH = 8000


class Cost(NamedTuple):
    """What one crawl took, in seconds."""

    elapsed: float
    cpu: float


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


def with_rival(kind: str, processes: int, url: str, hashes: list[str]) -> Cost:
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/db")) as db:
        db.executescript(rivals.SCHEMA)
        running = []
        for number in range(processes):
            (part := Path(folder, str(number))).write_text("\n".join(hashes[number::processes]))
            command = [sys.executable, "-m", rivals.__name__, kind, url, part, f"{folder}/db"]
            running.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        costs = [Cost(*map(float, each.communicate()[0].split())) for each in running]
        [stored] = db.execute("SELECT count(*) FROM torrent").fetchone()
        assert stored == (len(hashes) if kind == "scrapy" else 0)
    return Cost(max(each.elapsed for each in costs), sum(each.cpu for each in costs))


def with_infoant(url: str, hashes: list[str]) -> Cost:
    with service_for(url) as service:
        # Scrapy's tables are made before its time is taken, and so are these.
        assert service.soap.checkDatabase(**database_arguments(service.database)).status == 0
        before = sum(map(cpu_seconds, service.workers()))
        elapsed = seconds_to_callback(service, hashes)
        return Cost(elapsed, sum(map(cpu_seconds, service.workers())) - before)


CRAWLERS = {
    "Scrapy, one process": partial(with_rival, "scrapy", 1),
    "infoant": with_infoant,
    "Scrapy, one for each core": partial(with_rival, "scrapy", CORES),
}


def main(rounds: int = 7, batch: int = BATCH) -> None:
    costs = defaultdict(list)
    with folder_in_memory() as folder:
        hashes = write_torrents(folder, Corpus().torrents(batch))
        with nginx(folder) as url:
            # A host's speed drifts, so infoant runs between its rivals, and they swap places.
            for number in range(rounds):
                for name in list(CRAWLERS)[:: -1 if number % 2 else 1]:
                    costs[name].append(CRAWLERS[name](url, hashes))
                    print(name, costs[name][-1], file=sys.stderr)
    print(
        "| Crawler | Torrents a second | CPU for each | infoant is faster by |\n|---|---|---|---|"
    )
    for name, runs in costs.items():
        rates = spread([batch / each.elapsed for each in runs], ",.0f", "")
        cpu = spread([1e6 * each.cpu / batch for each in runs], ",.0f", " µs")
        pairs = zip(runs, costs["infoant"], strict=True)
        ratio = spread([theirs.elapsed / ours.elapsed for theirs, ours in pairs], ".1f", " times")
        print(f"| {name} | {rates} | {cpu} | {'' if name == 'infoant' else ratio} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Memory and time to copy a large catalogue from SQLite to PostgreSQL, and to export it."""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks import peak_mb, print_table
from benchmarks.corpus import Corpus
from benchmarks.crawl import service_for
from benchmarks.load import rate
from benchmarks.search import fill
from benchmarks.servers import folder_in_memory, nginx, write_torrents
from tests.support import databases
from tests.support.catalogues import pools
from tests.support.service import INFOANT, environment

TABLES = ("torrent", "torrent_file", "infoant_search")


def measure(folder: str, count: int, *arguments: str) -> str:
    began, peak = time.monotonic(), 0.0
    with subprocess.Popen(
        [*INFOANT, *arguments], env=environment(folder), stdout=sys.stderr
    ) as command:
        while command.poll() is None:
            with suppress(OSError):  # It has just ended.
                task = Path(f"/proc/{command.pid}/task/{command.pid}")
                children = map(int, (task / "children").read_text().split())
                peak = max(peak, sum(map(peak_mb, (command.pid, *children))))
            time.sleep(0.1)
    assert command.returncode == 0
    return f"{count / (time.monotonic() - began):,.0f} torrents a second, in {peak:.0f} MB"


def crawling(server: databases.PostgreSQL) -> str:
    with folder_in_memory() as folder, server.database() as db:
        hashes = write_torrents(folder, Corpus().torrents(20_000))
        with nginx(folder) as url, service_for(url) as service:
            return f"{rate(service, hashes, **db.arguments):,.0f} torrents a second"


def main(count: int = 1_000_000) -> None:
    random.seed(2010)
    with (
        tempfile.TemporaryDirectory() as folder,
        databases.sqlite(Path(folder)) as source,
        databases.PostgreSQL(fsync=True) as server,
        server.database() as target,
    ):
        fill(catalogue := pools().check(source.target), Corpus(), count)
        catalogue.close()
        copy = ("copy", "--db", source.option, "--to", target.option)
        rows = {
            "`copy`": measure(folder, count, *copy),
            "`copy` again": measure(folder, count, *copy),
            "`export`": measure(folder, count, "export", "--db", source.option, "-o", os.devnull),
            "Crawling into PostgreSQL": crawling(server),
        }
        for table in TABLES:
            [(rows[f"Rows of `{table}`"],)] = counted = source.rows(f"SELECT count(*) FROM {table}")
            assert target.rows(f"SELECT count(*) FROM {table}") == counted
    print_table(rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

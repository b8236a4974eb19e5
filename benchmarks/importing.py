"""Memory and time to import a large index, beside the time to crawl the same kind of torrents."""

import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks import print_table
from benchmarks.copy import measure
from benchmarks.corpus import Corpus
from benchmarks.crawl import service_for
from benchmarks.load import rate
from benchmarks.servers import folder_in_memory, nginx, write_torrents


def write_index(path: Path, count: int, *, with_files: bool) -> None:
    """Writes JSON Lines as magnetico does, or without files as bitmagnet takes them."""
    corpus = Corpus()
    with path.open("w") as file:
        for name, _, _, files in (corpus.sketch() for _ in range(count)):
            row: dict[str, object] = {"infoHash": random.randbytes(20).hex(), "name": name}
            if with_files:
                row["files"] = [{"path": each, "size": size} for each, size in files]
            else:
                row["size"] = sum(size for _, size in files)
            file.write(json.dumps(row) + "\n")


def crawling() -> str:
    with folder_in_memory() as folder:
        hashes = write_torrents(folder, Corpus().torrents(20_000))
        with nginx(folder) as url, service_for(url) as service:
            return f"{rate(service, hashes):,.0f} torrents a second"


def main(count: int = 1_000_000) -> None:
    random.seed(2010)
    rows = {}
    for title, with_files in (("Importing with files", True), ("Importing without", False)):
        with tempfile.TemporaryDirectory() as folder:
            write_index(path := Path(folder, "index.jsonl"), count, with_files=with_files)
            rows[title] = measure(folder, count, "import", str(path))
    print_table(rows | {"Crawling 20,000": crawling()})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

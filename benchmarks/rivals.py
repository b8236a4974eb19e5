"""What infoant is measured against. Each runs as a process, and prints its elapsed and CPU seconds.

python -m benchmarks.rivals scrapy|fetch URL HASH_FILE DATABASE
"""

import hashlib
import sqlite3
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

import bencodepy

BATCH, CONNECTIONS = 250, 16
LEAN_SCRAPY = {
    "CONCURRENT_REQUESTS": CONNECTIONS,
    "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS,
    "DOWNLOAD_DELAY": 0,
    "LOG_LEVEL": "WARNING",
    "ROBOTSTXT_OBEY": False,
    "COOKIES_ENABLED": False,
    "REFERER_ENABLED": False,
    "REDIRECT_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
}
SCHEMA = """PRAGMA journal_mode = WAL;
CREATE TABLE torrent (id INTEGER PRIMARY KEY, infohash UNIQUE, name, total_size, file_count);
CREATE TABLE torrent_file (torrent_id, position, path, size, PRIMARY KEY (torrent_id, position));"""

Moments = list[tuple[float, float]]  # both clocks, at the start and at the end


class Writer:
    def __init__(self, path: str) -> None:
        self.database, self.waiting = sqlite3.connect(path, timeout=60), []

    def add(self, infohash: str, data: bytes) -> None:
        info = bencodepy.decode(data)[b"info"]
        assert hashlib.sha1(data[data.index(b"4:infod") + 6 : -1]).hexdigest() == infohash
        name = info[b"name"].decode()
        files = [
            (b"/".join(each[b"path"]).decode(), each[b"length"]) for each in info.get(b"files", [])
        ]
        self.waiting.append((infohash, name, files or [(name, info[b"length"])]))
        if len(self.waiting) == BATCH:
            self.flush()

    def flush(self) -> None:
        with self.database as database:
            for infohash, name, files in self.waiting:
                row = infohash, name, sum(size for _, size in files), len(files)
                key = database.execute(
                    "INSERT INTO torrent VALUES (NULL, ?, ?, ?, ?)", row
                ).lastrowid
                rows = [(key, at, *file) for at, file in enumerate(files)]
                database.executemany("INSERT INTO torrent_file VALUES (?, ?, ?, ?)", rows)
        self.waiting = []


def clocks() -> tuple[float, float]:
    return time.monotonic(), time.process_time()


def with_scrapy(url: str, hashes: list[str], database: str) -> Moments:
    """No cleaning, no index and no ledger; nor the middleware that it can do without."""
    import scrapy
    from scrapy.crawler import CrawlerProcess

    writer, moments = Writer(database), []

    class Spider(scrapy.Spider):
        name = "torrents"

        async def start(self) -> AsyncIterator[scrapy.Request]:
            moments.append(clocks())
            for each in hashes:
                yield scrapy.Request(f"{url}/{each}", dont_filter=True)

        def parse(self, response: scrapy.http.Response) -> None:
            writer.add(response.url[-40:], response.body)

        def closed(self, _: str) -> None:
            writer.flush()
            moments.append(clocks())

    process = CrawlerProcess(LEAN_SCRAPY)
    process.crawl(Spider)
    process.start()
    return moments


def only_fetch(url: str, hashes: list[str], _: str) -> Moments:
    """What the machine and nginx allow: libcurl, one request after another."""
    import pycurl

    curl, began = pycurl.Curl(), clocks()
    for each in hashes:
        curl.setopt(pycurl.URL, f"{url}/{each}")
        assert curl.perform_rb().startswith(b"d")
    return [began, clocks()]


if __name__ == "__main__":
    kind, url, hash_file, database = sys.argv[1:]
    loop = {"scrapy": with_scrapy, "fetch": only_fetch}[kind]
    start, end = loop(url, Path(hash_file).read_text().split(), database)
    print(end[0] - start[0], end[1] - start[1])

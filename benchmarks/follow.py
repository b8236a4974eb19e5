"""Memory and time to follow a long log: by a watch, and by `crawl --follow`."""

import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import peak_mb, print_table
from tests.support.geoip import geoip_file
from tests.support.service import Process, Service
from tests.support.torrents import torrents
from tests.support.web import Cache

TORRENTS, MISS_RATE, DAYS = 20_000, 0.001, 10


def write_log(path: Path, hashes: list[str], lines: int) -> int:
    """Torrents are asked for by Zipf's law. Returns how many lines name one that exists."""
    chance, found = random.Random(2010), 0
    with path.open("w") as log:
        for number in range(lines):
            is_found = chance.random() > MISS_RATE
            found += is_found
            rank = int(len(hashes) ** chance.random())
            infohash = hashes[rank - 1] if is_found else chance.randbytes(20).hex()
            moment = time.gmtime(1_375_315_200 + number * DAYS * 86_400 // lines)
            address = f"{chance.choice(['192.0.2', '198.51.100'])}.{chance.randrange(256)}"
            when = time.strftime("%Y-%m-%d %H:%M:%S", moment)
            log.write(f"Hash[{infohash.upper()}] Time#{when}# ip:{address}:6881.1#\n")
    return found


def measure(service: Service, found: int, pids: Callable[[], list[int]]) -> tuple[float, float]:
    """Each line adds one to `demand`, so its sum shows the end, and any line lost or doubled."""
    began, counted = time.monotonic(), 0
    while counted < found or service.ledger("SELECT 1 FROM job WHERE finished_at IS NULL"):
        time.sleep(1)
        assert service.must_run() and time.monotonic() < began + 3600  # noqa: PT018
        if service.ledger("SELECT 1 FROM job LIMIT 1"):
            counted = service.rows("SELECT total(total) AS sum FROM demand")[0]["sum"]
    assert counted == found
    return time.monotonic() - began, max(map(peak_mb, pids()))


def main(lines: int = 10_000_000) -> None:
    rows = {}
    with tempfile.TemporaryDirectory() as scratch, Cache() as cache:
        found = write_log(
            log := Path(scratch, "HashList.txt"), cache.add(*torrents(TORRENTS)), lines
        )
        settings = {"caches": cache.template, "geoip": geoip_file(Path(scratch))}
        folders = [Path(scratch, name) for name in ("watch", "server", "follower")]
        for folder in folders:
            folder.mkdir()
        watch = json.dumps([{"name": "log", "hashes": str(log)}])
        with Service(folders[0], watch=watch, **settings) as service:
            rows["A watch"] = measure(service, found, service.workers)
        with Service(folders[1], **settings) as service:
            follower = Process(
                folders[2], ["crawl", "--follow", str(log), "--server", service.url], {}
            )
            try:
                follower.launch()
                pids = [follower.process.pid, *service.workers()]
                rows["`crawl --follow --server`"] = measure(service, found, lambda: pids)
            finally:
                follower.kill()
    print_table(
        {
            way: f"{lines / seconds:,.0f} lines a second; the largest process {peak:.0f} MB"
            for way, (seconds, peak) in rows.items()
        }
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

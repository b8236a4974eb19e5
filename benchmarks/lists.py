"""A worker's memory while it stores long lists in MariaDB: 300 pages of 1,000 rows, twice."""

import sys
import time

from benchmarks import peak_mb, print_table
from benchmarks.servers import folder_in_memory, nginx
from benchmarks.site import crawler
from tests.support.crawls import links, shelf, start
from tests.support.databases import MariaDB
from tests.support.site_fixtures import PROFILES

ROWS = 1000


def main(pages: int = 300) -> None:
    results: dict[str, object] = {}
    with folder_in_memory() as folder, MariaDB() as server, server.database() as db:
        (folder / "profiles.yaml").write_text(PROFILES)
        (lists := folder / "files/shelf").mkdir(parents=True)
        (folder / "files/start.html").write_text(links(*(f"/shelf/{n}.html" for n in range(pages))))
        with nginx(folder) as url, crawler(profiles=folder / "profiles.yaml", workers=1) as service:
            # On the second night, one new row has pushed every other a place further.
            for night, first in (("First night", 1), ("Second night", 0)):
                for page in range(pages):
                    numbers = range(first + page * ROWS, first + (page + 1) * ROWS)
                    rows = ((f"Offer number {n} of the shop", n % 97 + 1) for n in numbers)
                    (lists / f"{page}.html").write_text(shelf(*rows))
                began = time.monotonic()
                session_id = start(service, f"{url}/start.html", **db.arguments)
                callback = service.receiver.wait(session_id, seconds=3600)
                assert (callback["status"], callback["records"]) == (0, pages * ROWS), callback
                peak = max(map(peak_mb, service.workers()))
                results[night] = f"{time.monotonic() - began:.0f} s, at most {peak:.0f} MB"
    print_table(results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

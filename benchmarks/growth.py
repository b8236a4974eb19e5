"""How costs grow with size: a watched folder, the disk writes of a crawl, and one dense page."""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import peak_mb, print_table
from benchmarks.servers import folder_in_memory, nginx
from benchmarks.site import PROFILE, crawler, discover, starts_at, write_site
from infoant.profiles.page import MAX_PAGE_BYTES
from infoant.watches.logs.files import FileLogs
from infoant.watches.logs.protocol import State, batches
from tests.support.service import sqlite_rows

# Each is repeated until the page has the largest size that is fetched.
DENSE_PAGES = {
    "links to files": '<a href="/{}.jpg">x</a>',
    "links within it": '<a href="#{}">x</a>',
    "elements": "<b>{}</b><br>",
}


def folder_seconds(logs: int) -> float:
    """Returns the time for one reading of a folder, after each of its logs has grown."""
    state: State = {}
    with tempfile.TemporaryDirectory() as folder:
        for reading in "ab":
            for number in range(logs):
                with Path(folder, f"access.{number}.log").open("a") as log:
                    log.write(f"{reading}{number:039x}\n")
            began = time.monotonic()
            *_, (_, state) = batches(FileLogs(folder, state, print), 1000)
        return time.monotonic() - began


def written_mb(pid: int) -> float:
    """Returns what a process has sent to the disk."""
    return int(re.findall(r"\nwrite_bytes: (\d+)", Path(f"/proc/{pid}/io").read_text())[0]) / 2**20


def checkpoint_mb(folder: Path) -> float:
    """Returns the writes that are still owed: those that copy SQLite's logs into its files."""
    before = written_mb(os.getpid())
    for database in folder.rglob("*.sqlite3"):
        sqlite_rows(database, "PRAGMA wal_checkpoint(TRUNCATE)")
    return written_mb(os.getpid()) - before


def disk_writes(pages: int) -> str:
    with folder_in_memory() as folder:
        write_site(folder / "files", pages)
        (folder / "profile.yaml").write_text(PROFILE.replace(", items: {css: li, many: true}", ""))
        with nginx(folder) as url, crawler(profiles=folder / "profile.yaml") as service:
            assert discover(service, starts_at(url))["records"] == pages
            written = sum(map(written_mb, service.workers())) + checkpoint_mb(service.folder)
            kept = sum(each.stat().st_size for each in service.folder.rglob("*.sqlite*")) / 2**20
    return f"{written:,.0f} MB written, {kept:,.0f} MB kept"


def dense_page_mb(piece: str) -> float:
    """Returns a worker's peak memory after it has crawled one such page."""
    with folder_in_memory() as folder:
        page = "".join(map(piece.format, range(MAX_PAGE_BYTES // len(piece))))
        (folder / "files").mkdir()
        (folder / "files/dense.html").write_text(f"<title>Dense</title>{page}"[:MAX_PAGE_BYTES])
        with nginx(folder) as url, crawler(workers=1) as service:
            assert discover(service, [f"{url}/dense.html"])["pages"] == 1
            return max(map(peak_mb, service.workers()))


def main(pages: int = 100_000) -> None:
    print_table(
        {f"A folder of {n:,} growing logs": f"{folder_seconds(n):.2f} s" for n in (200, 2000)}
        | {f"A crawl of {n:,} pages": disk_writes(n) for n in (pages // 10, pages)}
        | {
            f"One page of 10 MiB of {name}": f"{dense_page_mb(piece):.0f} MB"
            for name, piece in DENSE_PAGES.items()
        }
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

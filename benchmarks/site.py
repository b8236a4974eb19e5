"""Pages a second on a densely linked site, beside Scrapy, and the cost of a second night."""

import json
import posixpath
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from operator import truediv
from pathlib import Path

from benchmarks import CORES, cpu_seconds, print_table, spread
from benchmarks.rivals import CONNECTIONS
from benchmarks.servers import folder_in_memory, nginx, take_requests
from tests.support.crawls import start
from tests.support.service import Service
from tests.support.web import Receiver

PAGES, LINKS, FOLDERS = 20_000 // CORES * CORES, 40, 100
CHANGES = PAGES // 100
PROFILE = """
profiles:
  - name: pages
    url: html
    record: true
    versions:
      - {name: one, fields: {title: {css: title}, items: {css: li, many: true}}}
"""


def write_site(folder: Path, pages: int = PAGES) -> None:
    """It has a part for each core, with no link between them, since Scrapy's processes share no
    record of what they have seen. Links are relative, as `../3/103.html`.
    """
    chance, size = random.Random(2010), pages // CORES
    for part in range(CORES):
        for page in range(size):
            # The first two make every page reachable.
            targets = [2 * page + 1, 2 * page + 2, *chance.sample(range(size), LINKS - 2)]
            hrefs = (posixpath.relpath(path_of(n % size), str(page % FOLDERS)) for n in targets)
            rows = "".join(f'<li><a href="{href}">A page</a> {"text " * 20}' for href in hrefs)
            (file := folder / str(part) / path_of(page)).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"<title>{page}</title><ul>{rows}</ul>")


def path_of(page: int) -> str:
    return f"{page % FOLDERS}/{page}.html"


def with_scrapy(starts: list[str]) -> float:
    command = [sys.executable, "-m", "benchmarks.site_spider"]
    running = [subprocess.Popen([*command, each], stdout=subprocess.PIPE) for each in starts]
    return max(float(each.communicate()[0]) for each in running)


@contextmanager
def crawler(**settings: object) -> Iterator[Service]:
    usual = {"crawl_private": True, "host_connections": CONNECTIONS * CORES, "workers": CORES}
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        Service(folder, receiver, **usual | settings) as service,
    ):
        service.soap.version()  # reads the WSDL
        time.sleep(1)  # for every worker to have started
        yield service


def discover(service: Service, starts: list[str]) -> dict:
    return service.receiver.wait(start(service, *starts), seconds=600)


def with_infoant(starts: list[str]) -> float:
    with crawler() as service:
        began = time.monotonic()
        discover(service, starts)
        return time.monotonic() - began


def starts_at(url: str) -> list[str]:
    return [f"{url}/{part}/{path_of(0)}" for part in range(CORES)]


def beside_scrapy(folder: Path, rounds: int) -> dict[str, str]:
    rates, missed, repeated = defaultdict(list), Counter(), Counter()
    crawlers = {"Scrapy, one for each core": with_scrapy, "infoant": with_infoant}
    for name, crawl in [*crawlers.items()] * rounds:
        with nginx(folder, log=True) as url:
            seconds = crawl(starts_at(url))
        asked = Counter(path for _, path in take_requests(folder))
        rates[name].append(PAGES / seconds)
        missed[name] += PAGES - len(asked)
        repeated[name] += asked.total() - len(asked)
    rows = {
        name: spread(each, ",.0f", " pages a second")
        + f"; {missed[name]} missed, {repeated[name]} repeated"
        for name, each in rates.items()
    }
    theirs, ours = rates.values()
    return rows | {"Ratio": spread(list(map(truediv, ours, theirs)), ".1f", " times")}


def night(service: Service, url: str) -> float:
    """Seconds of CPU."""
    before = sum(map(cpu_seconds, service.workers()))
    assert discover(service, starts_at(url))["records"] == PAGES
    return sum(map(cpu_seconds, service.workers())) - before


def two_nights(folder: Path, rounds: int) -> dict[str, object]:
    (folder / "profile.yaml").write_text(PROFILE)
    firsts, seconds, needless, missed = [], [], 0, 0
    for mark in (f"Changed {n}" for n in range(rounds)):
        with nginx(folder, log=True) as url, crawler(profiles=folder / "profile.yaml") as service:
            firsts.append(night(service, url))
            take_requests(folder)
            files = random.sample(sorted((folder / "files").rglob("*.html")), CHANGES)
            for file in files:
                file.write_text(file.read_text().replace("<title>", f"<title>{mark} "))
            changed = {f"/{file.relative_to(folder / 'files')}" for file in files}
            seconds.append(night(service, url))
            sent = [path for status, path in take_requests(folder) if status != "304"]
            needless += sum(path not in changed for path in sent)
            rows = service.rows("SELECT * FROM page_record WHERE changed_at > first_seen")
            found = [row for row in rows if json.loads(row["fields"])["title"].startswith(mark)]
            missed += len(changed ^ {row["url"].removeprefix(url) for row in found})
    return {
        "First night, with records": spread(firsts, ".1f", " s of CPU"),
        "Second night": spread(seconds, ".1f", " s of CPU"),
        "Second against first": spread(list(map(truediv, seconds, firsts)), ".0%", ""),
        "Unchanged bodies sent": needless,
        "Changes missed": missed,
    }


def main(rounds: int = 3) -> None:
    with folder_in_memory() as folder:
        write_site(folder / "files")
        print_table(beside_scrapy(folder, rounds) | two_nights(folder, rounds))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

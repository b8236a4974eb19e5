"""Pages a second on a densely linked site, beside Scrapy on the same cores."""

import posixpath
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from operator import truediv
from pathlib import Path

from benchmarks import CORES, print_table, spread
from benchmarks.rivals import CONNECTIONS
from benchmarks.servers import folder_in_memory, nginx
from tests.support.crawls import start
from tests.support.service import Service
from tests.support.web import Receiver

PAGES, LINKS, FOLDERS = 20_000 // CORES * CORES, 40, 100


def write_site(folder: Path) -> None:
    """It has a part for each core, with no link between them, since Scrapy's processes share no
    record of what they have seen. Links are relative, as `../3/103.html`.
    """
    chance, size = random.Random(2010), PAGES // CORES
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


def with_infoant(starts: list[str]) -> float:
    settings = {"crawl_private": True, "host_connections": CONNECTIONS * CORES, "workers": CORES}
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        Service(folder, receiver, **settings) as service,
    ):
        service.soap.version()  # reads the WSDL
        time.sleep(1)  # for every worker to have started
        began = time.monotonic()
        receiver.wait(start(service, *starts, maxDepth=99), seconds=600)
        return time.monotonic() - began


def main(rounds: int = 3) -> None:
    rates, missed, repeated = defaultdict(list), Counter(), Counter()
    crawlers = {"Scrapy, one for each core": with_scrapy, "infoant": with_infoant}
    with folder_in_memory() as folder:
        write_site(folder / "files")
        for name, crawl in [*crawlers.items()] * rounds:
            with nginx(folder, log=True) as url:
                seconds = crawl([f"{url}/{part}/{path_of(0)}" for part in range(CORES)])
            asked = Counter((folder / "asked.log").read_text().split())
            del asked["/robots.txt"]
            rates[name].append(PAGES / seconds)
            missed[name] += PAGES - len(asked)
            repeated[name] += asked.total() - len(asked)
    rows = {
        name: spread(each, ",.0f", " pages a second")
        + f"; {missed[name]} missed, {repeated[name]} repeated"
        for name, each in rates.items()
    }
    theirs, ours = rates.values()
    print_table(rows | {"Ratio": spread(list(map(truediv, ours, theirs)), ".1f", " times")})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

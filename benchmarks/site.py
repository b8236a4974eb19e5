"""Pages a second on a densely linked site, beside Scrapy's CrawlSpider."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import print_table
from benchmarks.servers import nginx
from tests.support.service import Service
from tests.support.web import Receiver

PAGES, LINKS, CONNECTIONS = 20_000, 40, 16


def write_site(folder: Path) -> None:
    chance = random.Random(2010)
    (folder / "p").mkdir(parents=True)
    for page in range(PAGES):
        # The first two make every page reachable.
        targets = [2 * page + 1, 2 * page + 2, *chance.sample(range(PAGES), LINKS - 2)]
        rows = (f'<li><a href="/p/{n % PAGES}.html">Page {n}</a> {"text " * 20}' for n in targets)
        (folder / f"p/{page}.html").write_text(f"<title>{page}</title><ul>{''.join(rows)}</ul>")


def with_scrapy(start: str) -> float:
    command = [sys.executable, "-m", "benchmarks.site_spider", start, str(CONNECTIONS)]
    return float(subprocess.check_output(command))


def with_infoant(start: str) -> float:
    settings = {"crawl_private": True, "host_connections": CONNECTIONS}
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        Service(folder, receiver, **settings) as service,
    ):
        request = service.request([], startUrls=[start], maxDepth=99, maxPages=0)
        del request["infohashes"]
        discover, began = service.soap.discover, time.monotonic()
        assert discover(**request) == 0
        receiver.wait(request["sessionId"], seconds=600)
        return time.monotonic() - began


def main(rounds: int = 3) -> None:
    rows, rates = {}, []
    with tempfile.TemporaryDirectory() as name:
        write_site((folder := Path(name)) / "files")
        for label, crawl in (("Scrapy CrawlSpider", with_scrapy), ("infoant", with_infoant)):
            seconds, missed, repeated = [], 0, 0
            for _ in range(rounds):
                with nginx(folder, log=True) as url:
                    seconds.append(crawl(f"{url}/p/0.html"))
                asked = Counter((folder / "asked.log").read_text().split())
                del asked["/robots.txt"]
                missed += PAGES - len(asked)
                repeated += asked.total() - len(asked)
            rates.append(PAGES / statistics.median(seconds))
            rows[label] = f"{rates[-1]:,.0f} pages a second; {missed} missed, {repeated} repeated"
    print_table(rows | {"Ratio": f"{rates[1] / rates[0]:.1f}"})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""The time to a first page of results in a large catalogue, beside a LIKE scan."""

import itertools
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from sqlalchemy import select, text, union

from benchmarks.corpus import Corpus, Sketch
from benchmarks.repeating import repeat_rows
from infoant.api.search import Search
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import VIDEO, torrent, torrent_file
from infoant.core.stages import run_together
from infoant.search.spelling import spell_apart
from infoant.search.writing import words_of
from infoant.server.startup import tune_interpreter
from infoant.torrents.categories import CATEGORIES, LANGUAGES
from infoant.torrents.rules.releases import guess_release
from infoant.torrents.storage.hits import HitRules
from infoant.torrents.storage.rows import FileRecord, TorrentRecord
from infoant.torrents.storage.writes import Entry, write_entries
from tests.support import databases
from tests.support.catalogues import pools

BATCH, EACH_KIND, SCANS = 500, 100, 5
MOST_WRITTEN = 1_000_000  # A larger catalogue has copies of these torrents.
COMMON = ["mkv", "1080p", "x264", "flac", "jpg", "cover", "epub", "2020", "setup", "01", "hdtv"]

Question = tuple[str, dict[str, str]]


class LargePostgreSQL(databases.PostgreSQL):
    def command(self) -> list[str]:
        return [*super().command(), "-c", "shared_buffers=6GB"]


class LargeMariaDB(databases.MariaDB):
    """It reads past the system's cache, so its own must hold the catalogue."""

    def command(self) -> list[str]:
        return [*super().command(), "--innodb-buffer-pool-size=10G", "--innodb-log-file-size=2G"]


def record(sketch: Sketch) -> TorrentRecord:
    name, category, language, files = sketch
    rows = [FileRecord(at, path, path, size) for at, (path, size) in enumerate(files)]
    infohash, total = random.randbytes(20).hex(), sum(size for _, size in files)
    release = guess_release(name).release if category == VIDEO else None
    described = name, name, category, language, total, len(rows)
    return TorrentRecord(infohash, None, *described, False, "made up", rows, release)


def fill(catalogue: Catalogue, corpus: Corpus, count: int) -> None:
    """Through the service's own write path."""
    for _ in range(count // BATCH):
        records = [record(corpus.sketch()) for _ in range(BATCH)]
        words = run_together(map(words_of, records))
        entries = [Entry(0, at, each.infohash, each, words[at]) for at, each in enumerate(records)]
        with catalogue.database.write() as connection:
            write_entries(connection, str(uuid.uuid4()), entries, HitRules())
    with catalogue.database.write() as connection:
        connection.execute(text("UPDATE torrent SET hits = 2 + id % 97 WHERE id % 23 = 0"))
    if catalogue.target.type == "postgresql":  # or autovacuum would do it during the measurement
        with catalogue.database.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("VACUUM ANALYZE")


def questions(corpus: Corpus) -> dict[str, Callable[[], Question]]:
    chance, stored = random.Random(7), Corpus()
    names = [stored.sketch().name for _ in range(5000)]

    def word(script: str = "en") -> str:
        """Ranks 1 to 10 are as likely as 1,000 to 10,000."""
        return corpus.words[script][int(10 ** chance.uniform(0, 5)) - 1]

    def either() -> str:
        return chance.choice([word(), chance.choice(COMMON)])

    def phrase() -> str:
        words = spell_apart(chance.choice(names))
        start = chance.randrange(len(words) - 1)
        return f'"{" ".join(words[start : start + 2])}"'

    def filters() -> dict[str, str]:
        all_of = {"category": chance.choice(CATEGORIES), "language": chance.choice(LANGUAGES)}
        all_of |= {"min_size": "2G", "max_size": "100M", "since": "2020-01-01"}
        all_of |= {"kind": "film", "year": str(chance.randint(1970, 2025)), "resolution": "720"}
        return dict([chance.choice(list(all_of.items()))])

    return {
        "A common word": lambda: (chance.choice(COMMON), {}),
        "Any word": lambda: (word(), {}),
        "The start of a word": lambda: (either()[: chance.randint(3, 5)], {}),
        "Two or three words": lambda: (" ".join(either() for _ in range(chance.randint(2, 3))), {}),
        "A phrase from a stored name": lambda: (phrase(), {}),
        "A word without another": lambda: (f"{either()} -{either()}", {}),
        "One to four CJK characters": lambda: (
            word(chance.choice(["zh", "ja", "ko"]))[: chance.randint(1, 4)],
            {},
        ),
        "With a filter": lambda: (either(), filters()),
        "By date, size or hits": lambda: (
            either(),
            {"order": chance.choice(["newest", "size", "hits"])},
        ),
    }


def timed(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return (time.perf_counter() - began) * 1000


def like_scan(catalogue: Catalogue, word: str) -> None:
    """What a master would write without an index: names first, then paths."""
    by_name = torrent.c.name.icontains(word)
    by_path = select(torrent_file.c.torrent_id).where(torrent_file.c.path.icontains(word))
    # With OR, PostgreSQL would go through the matching paths again for each torrent.
    query = select(torrent).where(
        torrent.c.id.in_(union(select(torrent.c.id).where(by_name), by_path))
    )
    with catalogue.database.read() as connection:
        connection.execute(query.order_by(by_name.desc(), torrent.c.id.desc()).limit(20)).all()


def measure(catalogue: Catalogue, corpus: Corpus, scans: int = SCANS) -> dict[str, list[float]]:
    times, kinds = defaultdict(list), questions(corpus)
    tune_interpreter()  # as a worker does, or collecting the corpus would count as searching
    for turn, (kind, ask) in itertools.product(range(-EACH_KIND, EACH_KIND), kinds.items()):
        if not turn:  # the others so far have warmed the caches
            times[kind].clear()
        words, options = ask()
        times[kind].append(timed(Search.read(words, **options).run, catalogue))
    times["All of these"] = list(itertools.chain(*times.values()))
    for _ in range(scans):
        times["`LIKE` scan"].append(timed(like_scan, catalogue, kinds["Any word"]()[0]))
    return times


def summary(times: list[float]) -> str:
    slow = sorted(times)[int(len(times) * 0.95)]
    return f"{statistics.median(times):,.0f} / {slow:,.0f} / {max(times):,.0f}"


def empty_databases() -> Iterator[tuple[str, databases.Database]]:
    with tempfile.TemporaryDirectory() as folder, databases.sqlite(Path(folder)) as database:
        yield "SQLite", database
    with LargePostgreSQL() as server, server.database() as database:
        yield "PostgreSQL", database
    with LargeMariaDB() as server, server.database() as database:
        yield "MariaDB", database


def main(count: int = 1_000_000, only: str = "") -> None:
    columns = {}
    for name, database in empty_databases():
        if only and name.lower() != only.lower():
            continue
        random.seed(2010)
        catalogue, corpus = pools().check(database.target), Corpus()
        fill(catalogue, corpus, min(count, MOST_WRITTEN))
        if count > MOST_WRITTEN:
            repeat_rows(catalogue, count // MOST_WRITTEN)
        columns[name] = measure(catalogue, corpus)
        catalogue.close()
    print(f"| Median / 95% / worst, in ms | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for kind in next(iter(columns.values())):
        print(f"| {kind} | {' | '.join(summary(each[kind]) for each in columns.values())} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:3])  # such as: 10000000 postgresql

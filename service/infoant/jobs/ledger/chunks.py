"""Packs a job's items into chunks: those that it starts with, and those that its work adds.

A large group of items is sorted by their sort keys. A batch then changes a few neighbouring pages
of the catalogue's indexes, where otherwise each item would rewrite a page of each index. Items that
come together, as from a sitemap, are sorted when they are added. A site's level comes bit by bit,
and is sorted when it is freed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    RowMapping,
    bindparam,
    exists,
    func,
    insert,
    select,
    update,
)

from infoant.jobs.ledger.outcomes import OPEN
from infoant.jobs.ledger.progress import Progress
from infoant.jobs.ledger.tables import chunk
from infoant.jobs.work import NewItem

CHUNK_SIZE = 250
# Smaller, so that even a level of a site with few pages is split among the workers.
PAGE_CHUNK_SIZE = 100

# A claim costs as much as several items, but with larger chunks a slow node would end a job later.
_MIN_CHUNK_SIZE = 40
_FEWEST_SORTED = 1000  # Fewer items keep the order in which they were found.
HELD_BACK = 1e18  # A `free_at` from this on is no time.
_NEXT_LEVEL = HELD_BACK  # as `free_at`, this holds a chunk back until `open_next_level`
_LAST = 2e18  # and this, until `open_last_chunks`
_OTHERS = chunk.alias("others")
_OPEN_LAST = (
    update(chunk)
    .where(chunk.c.job_id == bindparam("job"), chunk.c.free_at == _LAST)
    .where(~exists().where(_OTHERS.c.job_id == bindparam("job"), _OTHERS.c.free_at < _LAST))
    .values(free_at=0)
)


def add_items(
    connection: Connection,
    job_id: int,
    items: Iterable[NewItem],
    progress: Progress,
    divisor: int = 1,
) -> None:
    """Packs the items into chunks, and adds them to `progress`.

    A chunk takes at most 1/`divisor` of the items left, so that nodes finish a job together.
    """
    groups: defaultdict[tuple[str, bool, float], list[NewItem]] = defaultdict(list)
    for item in items:
        free_at = _LAST if item.last else _NEXT_LEVEL if item.next_level else 0
        groups[item.lane, item.page, free_at].append(item)
    for (lane, pages, free_at), group in groups.items():
        progress.add(len(group), pages=pages)
        columns = {"job_id": job_id, "lane": lane, "pages": pages, "free_at": free_at}
        if len(group) >= _FEWEST_SORTED:
            group.sort(key=attrgetter("sort_key"))
        _pack(connection, columns, group, PAGE_CHUNK_SIZE if pages else CHUNK_SIZE, divisor)


def open_next_level(connection: Connection, job_id: int, lane: str) -> None:
    """Frees the chunks of a site's next level, once every page of this level has an outcome."""
    ours = (chunk.c.job_id == job_id) & (chunk.c.lane == lane)
    if not connection.scalar(select(exists().where(ours, chunk.c.free_at < _NEXT_LEVEL))):
        level = ours & (chunk.c.free_at == _NEXT_LEVEL)
        _sort_items(connection, job_id, level)
        connection.execute(update(chunk).where(level), {"free_at": 0})


def open_last_chunks(connection: Connection, job_id: int) -> None:
    """Frees the chunks that wait to be last, once every other item has an outcome."""
    connection.execute(_OPEN_LAST, {"job": job_id})


def erase_from_payloads(connection: Connection, job_id: int, keys: Collection[str]) -> None:
    """Deletes these keys from the payloads of all the job's items."""
    if not keys:
        return
    ours = chunk.c.job_id == job_id
    for number, payloads in connection.execute(
        select(*chunk.c["number", "payloads"]).where(ours)
    ).all():
        kept = {at: {key: each[key] for key in each.keys() - keys} for at, each in payloads.items()}
        if kept != payloads:
            connection.execute(
                update(chunk).where(ours, chunk.c.number == number), {"payloads": kept}
            )


def _sort_items(connection: Connection, job_id: int, chosen: ColumnElement[bool]) -> None:
    """Sorts the items of the chosen chunks across them. All must be unclaimed chunks of pages."""
    rows = connection.execute(select(chunk).where(chosen).order_by(chunk.c.number)).mappings().all()
    items = [item for row in rows for item in _items_in(row)]
    if len(items) < _FEWEST_SORTED:
        return
    in_order = iter(sorted(items, key=attrgetter("sort_key")))
    for row in rows:
        content = _content(list(islice(in_order, len(row["items"]))))
        its_own = (chunk.c.job_id == job_id) & (chunk.c.number == row["number"])
        connection.execute(update(chunk).where(its_own), content)


def _pack(
    connection: Connection,
    columns: dict[str, Any],
    items: Sequence[NewItem],
    size: int,
    divisor: int,
) -> None:
    """Writes items as chunks.

    Links arrive a few at a time, so the newest unclaimed chunk is filled up first.
    """
    alike = [chunk.c[name] == value for name, value in columns.items()]
    unclaimed = select(chunk).where(*alike, chunk.c.fence == 0)
    last = connection.execute(unclaimed.order_by(chunk.c.number.desc()).limit(1)).mappings().first()
    if last and (room := size - len(last["items"])) > 0:
        content = _content([*_items_in(last), *items[:room]])
        connection.execute(update(chunk).where(alike[0], chunk.c.number == last["number"]), content)
        items = items[room:]
    if items:
        highest = connection.scalar(select(func.max(chunk.c.number)).where(alike[0]))
        pieces = enumerate(_pieces(items, size, divisor), 0 if highest is None else highest + 1)
        rows = [columns | {"number": number} | _content(piece) for number, piece in pieces]
        connection.execute(insert(chunk), rows)


def _pieces(items: Sequence[NewItem], most: int, divisor: int) -> Iterator[Sequence[NewItem]]:
    start = 0
    while (left := len(items) - start) > 0:
        size = min(max(left // divisor, _MIN_CHUNK_SIZE), most)
        yield items[start : (start := start + size)]


def _content(items: Sequence[NewItem]) -> dict[str, Any]:
    """Returns the columns of an unclaimed chunk that holds these items."""
    numbered = [(str(position), item) for position, item in enumerate(items)]
    return {
        "items": [item.text for item in items],
        "payloads": {at: item.payload for at, item in numbered if item.payload is not None},
        "sort_keys": {at: item.sort_key for at, item in numbered if item.sort_key},
        "outcomes": OPEN * len(items),
    }


def _items_in(row: RowMapping) -> Iterator[NewItem]:
    """Yields the items of an unclaimed chunk, as `_content` has stored them."""
    for position, text in enumerate(row["items"]):
        at = str(position)
        payload = row["payloads"].get(at)
        yield NewItem(row["lane"], text, payload, sort_key=row["sort_keys"].get(at, ""))

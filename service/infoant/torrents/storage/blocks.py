"""The hashes and keywords that a catalogue keeps out."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, or_, select, update

from infoant.catalogue.tables import block, utc_now
from infoant.core.errors import UsageError
from infoant.core.sql.bulk import execute_among
from infoant.core.text import shorten, storable
from infoant.search.keywords import Terms
from infoant.search.spelling import words
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.storage.rows import TorrentRecord, raw_names

HASH = "hash"
KEYWORD = "keyword"

_MAX_LENGTH = 200  # of a keyword or a name
_IDS = select(block.c.id)
_ANY = _IDS.limit(1)


class Block(NamedTuple):
    """A hash or a keyword that is kept out.

    A hybrid torrent's two hashes are two blocks with one value, and are lifted together.
    """

    id: str
    kind: str
    value: str
    added_by: str | None = None
    added_at: datetime | None = None  # None until it is stored
    name: str | None = None  # of a hash's torrent, if the operator has kept that

    @classmethod
    def of_hash(cls, infohash: str, known_as: str | None = None) -> "Block":
        return cls(infohash[:40], HASH, known_as or infohash)

    @classmethod
    def of_keyword(cls, keyword: str) -> "Block":
        return cls(hashlib.sha256(repr(words(keyword)).encode()).hexdigest(), KEYWORD, keyword)


def read_keyword(text: str) -> str:
    keyword = " ".join(storable(text).split())
    if not words(keyword) or len(keyword) > _MAX_LENGTH:
        raise UsageError(f"needs a letter or a digit, and {_MAX_LENGTH} characters at most")
    return keyword


def symbols_warning(keyword: str) -> str:
    warning = f"Symbols are ignored: {keyword!r} matches {' '.join(words(keyword))!r}."
    return warning if set(keyword) & set("+#&$%*?") else ""


def blocked_among(connection: Connection, ids: Collection[str]) -> set[str]:
    """Those of the ids that are blocked. A hash's id is its first 40 digits."""
    return set(execute_among(connection, _IDS, block.c.id, ids).scalars())


def any_blocks(connection: Connection) -> bool:
    return connection.scalar(_ANY) is not None


def blocked_keywords(connection: Connection) -> Terms:
    return Terms(connection.scalars(select(block.c.value).where(block.c.kind == KEYWORD)).all())


def blocked_positions(
    connection: Connection, torrents: Sequence[tuple[str, TorrentRecord | None]]
) -> set[int]:
    """The positions of the torrents that a block matches. Each is a hash, and any record of it."""
    if not any_blocks(connection):
        return set()
    hashes = [_hashes_of(infohash, record) for infohash, record in torrents]
    listed = blocked_among(connection, set().union(*hashes))
    keywords = blocked_keywords(connection)
    return {
        at
        for at, (_, record) in enumerate(torrents)
        if listed & hashes[at]
        or (record and keywords.occur_in(raw_names(record.raw_name, record.files, record.adverts)))
    }


def _hashes_of(infohash: str, record: TorrentRecord | None) -> set[str]:
    others = (record.infohash, record.infohash_v2) if record else ()
    return {each[:40] for each in (infohash, *others) if each}


def add_blocks(connection: Connection, blocks: Iterable[Block]) -> None:
    new = {each.id: each for each in blocks}
    now = utc_now()
    present = blocked_among(connection, new) | set(_ids_of_keywords(connection).values())
    rows = [
        each._asdict() | {"added_at": each.added_at or now}
        for each in new.values()
        if each.id not in present
    ]
    if rows:
        connection.execute(insert(block), rows)
    if any(each.kind == KEYWORD or each.name for each in new.values()):
        _erase_names(connection, blocked_keywords(connection))


def _ids_of_keywords(connection: Connection) -> dict[str, str]:
    """Returns the id that each stored keyword would be given now, by the id that it has.

    The two differ if the rules for spelling have changed since it was blocked.
    """
    keywords = connection.execute(select(*block.c["id", "value"]).where(block.c.kind == KEYWORD))
    return {row.id: Block.of_keyword(row.value).id for row in keywords}


def keep_name(connection: Connection, infohash: str, name: str) -> None:
    """Stores a torrent's name beside its block, unless the name has a blocked keyword."""
    if not blocked_keywords(connection).occur_in([name]):
        named = update(block).values(name=shorten(name, _MAX_LENGTH))
        connection.execute(named.where(block.c.id == infohash[:40]))


def _erase_names(connection: Connection, terms: Terms) -> None:
    named = connection.execute(select(block.c.id, block.c.name).where(block.c.name.is_not(None)))
    for row in named.all():
        if terms.occur_in([row.name]):
            connection.execute(update(block).where(block.c.id == row.id).values(name=None))


def stored_blocks(connection: Connection, blocks: Iterable[Block]) -> list[Block]:
    """Returns those of the blocks that exist, as stored, with the other hash of any hybrid."""
    given = {each.id for each in blocks}
    keywords = [stored for stored, now in _ids_of_keywords(connection).items() if now in given]
    chosen = block.c.id.in_(sorted({*given, *keywords}))
    hashes = connection.scalars(select(block.c.value).where(chosen, block.c.kind == HASH)).all()
    twins = (block.c.kind == HASH) & block.c.value.in_(hashes)
    query = select(*block.c[Block._fields]).where(chosen | twins)
    return list(map(Block._make, connection.execute(query)))


def lift_blocks(connection: Connection, blocks: Iterable[Block]) -> int:
    """Deletes the blocks, and returns how many existed."""
    found = stored_blocks(connection, blocks)
    connection.execute(delete(block).where(block.c.id.in_([each.id for each in found])))
    return len({(each.kind, each.value) for each in found})


def list_blocks(connection: Connection) -> list[dict[str, Any]]:
    query = select(*block.c["kind", "value", "added_at", "added_by"])
    rows = connection.execute(query.order_by(block.c.added_at, block.c.id)).mappings()
    return list({(row["kind"], row["value"]): dict(row) for row in rows}.values())


def page_of_blocks(
    connection: Connection, offset: int, limit: int, text: str = ""
) -> list[dict[str, Any]]:
    """Returns the blocks that match a search text: keywords first, and then the latest.

    A hybrid torrent's two hashes share a row.
    """
    added = func.max(block.c.added_at).label("added_at")
    details = (func.max(each).label(each.name) for each in block.c["name", "added_by"])
    query = select(block.c.kind, block.c.value, added, *details).where(*_matching(connection, text))
    # A keyword is told by its id, since a collation may take two different ones for the same.
    keyword_id = case((block.c.kind == KEYWORD, block.c.id))
    query = query.group_by(block.c.kind, block.c.value, keyword_id)
    query = query.order_by(block.c.kind.desc(), added.desc(), block.c.value, func.max(block.c.id))
    return list(map(dict, connection.execute(query.offset(offset).limit(limit)).mappings()))


def _matching(connection: Connection, text: str) -> list[ColumnElement[bool]]:
    """Returns the conditions for a hash, or for words in a block's value, name or maker."""
    infohash = parse_infohash(text)
    if infohash:
        found = stored_blocks(connection, [Block.of_hash(infohash)])
        return [block.c.id.in_([each.id for each in found])]
    columns = block.c["value", "name", "added_by"]
    return [
        or_(*(column.icontains(word, autoescape=True) for column in columns))
        for word in text[:_MAX_LENGTH].split()
    ]

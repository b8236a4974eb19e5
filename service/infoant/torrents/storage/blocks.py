"""The hashes and keywords that a catalogue keeps out."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, case, delete, func, insert, select, update

from infoant.catalogue.tables import block, utc_now
from infoant.core.errors import UsageError
from infoant.core.sql.bulk import execute_among
from infoant.core.text import shorten, storable
from infoant.search.keywords import Terms
from infoant.search.spelling import words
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
    rows = [each._asdict() | {"added_at": now} for each in new.values() if each.id not in present]
    if rows:
        connection.execute(insert(block), rows)
    keywords = [each.value for each in new.values() if each.kind == KEYWORD]
    if keywords:
        _erase_names(connection, Terms(keywords))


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


def lift_blocks(connection: Connection, blocks: Iterable[Block]) -> int:
    """Deletes the blocks, and returns how many existed."""
    given = {each.id for each in blocks}
    keywords = [stored for stored, now in _ids_of_keywords(connection).items() if now in given]
    ids = sorted({*given, *keywords})
    found = connection.execute(select(block.c.kind, block.c.value).where(block.c.id.in_(ids))).all()
    hashes = [value for kind, value in found if kind == HASH]
    twins = (block.c.kind == HASH) & block.c.value.in_(hashes)
    connection.execute(delete(block).where(block.c.id.in_(ids) | twins))
    return len(set(found))


def list_blocks(connection: Connection) -> list[dict[str, Any]]:
    query = select(*block.c["kind", "value", "added_at"]).order_by(block.c.added_at, block.c.id)
    rows = connection.execute(query).mappings()
    return list({(row["kind"], row["value"]): dict(row) for row in rows}.values())


def page_of_blocks(connection: Connection, offset: int, limit: int) -> list[dict[str, Any]]:
    """Keywords first, and then the latest. A hybrid torrent's two hashes share a row."""
    added = func.max(block.c.added_at).label("added_at")
    query = select(block.c.kind, block.c.value, func.max(block.c.name).label("name"), added)
    # A keyword is told by its id, since a collation may take two different ones for the same.
    keyword_id = case((block.c.kind == KEYWORD, block.c.id))
    query = query.group_by(block.c.kind, block.c.value, keyword_id)
    query = query.order_by(block.c.kind.desc(), added.desc(), block.c.value, func.max(block.c.id))
    return list(map(dict, connection.execute(query.offset(offset).limit(limit)).mappings()))

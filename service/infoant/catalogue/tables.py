"""The catalogue's tables as they are today. A change here needs a migration."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Unicode,
    UnicodeText,
    true,
)
from sqlalchemy.dialects import mssql, mysql

from infoant.catalogue.layout import own
from infoant.core.text import MAX_UTF16_UNITS

# Even hashes are Unicode: pymssql sends all text as N'...', and SQL Server would scan a VARCHAR
# index to compare with that.
TEXT = Unicode(MAX_UTF16_UNITS)
JSON_TEXT = (
    UnicodeText()
    .with_variant(mysql.LONGTEXT(charset="utf8mb4"), "mysql")
    .with_variant(Unicode(), "mssql")
)
# Compared exactly: a collation's own ideas of equality differ from database to database.
WORDS = (
    UnicodeText()
    .with_variant(mysql.MEDIUMTEXT(charset="utf8mb4", collation="utf8mb4_bin"), "mysql")
    .with_variant(Unicode(collation="Latin1_General_BIN2"), "mssql")
    .with_variant(UnicodeText(collation="C"), "postgresql")
)
POSTING_LENGTH = 20  # characters; SQL Server may need two units for each
WORD = (
    Unicode(2 * POSTING_LENGTH)
    .with_variant(
        mysql.VARCHAR(POSTING_LENGTH, charset="utf8mb4", collation="utf8mb4_bin"), "mysql"
    )
    .with_variant(Unicode(2 * POSTING_LENGTH, collation="Latin1_General_BIN2"), "mssql")
)
BYTES = (
    LargeBinary()
    .with_variant(mysql.LONGBLOB(), "mysql")
    .with_variant(mssql.VARBINARY("max"), "mssql")  # type: ignore[no-untyped-call]
)
ID = BigInteger().with_variant(Integer(), "sqlite")
MOMENT = DateTime().with_variant(mysql.DATETIME(fsp=3), "mysql")
MOMENT = MOMENT.with_variant(mssql.DATETIME2(3), "mssql")  # type: ignore[no-untyped-call]

VIDEO = "movie"  # the category whose torrents have a Release
FILM, SERIES = KINDS = ("film", "series")
RELEASE_NUMBERS = ("year", "season", "episode", "resolution")  # the fields that are filters too

metadata = MetaData()


def _torrent_key() -> Column[int]:
    parent = ForeignKey("torrent.id", ondelete="CASCADE")
    return Column("torrent_id", ID, parent, primary_key=True, autoincrement=False)


def _postings(name: str, parent: str) -> Table:
    """A table with a row for each word.

    It stays empty on SQLite and PostgreSQL: see search/postings.py.
    """
    key = ForeignKey(parent, ondelete="CASCADE")
    return Table(
        own(name),
        metadata,
        Column("word", WORD, primary_key=True),
        Column("in_name", Boolean, primary_key=True),
        Column("words_id", ID, key, primary_key=True, autoincrement=False, index=True),
    )


torrent = Table(
    own("torrent"),
    metadata,
    Column("id", ID, Identity(), primary_key=True),
    Column("infohash", Unicode(40), nullable=False, unique=True, index=True),
    Column("infohash_v2", Unicode(64)),
    Column("infohash_v2_short", Unicode(40), index=True),  # the form in which the DHT knows it
    Column("raw_name", TEXT, nullable=False),
    Column("name", TEXT, nullable=False),
    Column("category", Unicode(16)),
    Column("language", Unicode(16)),
    Column("total_size", BigInteger, nullable=False),
    Column("file_count", Integer, nullable=False),
    Column("private", Boolean, nullable=False),
    Column("hits", Integer, nullable=False),
    Column("first_seen", MOMENT, nullable=False),
    Column("last_seen", MOMENT, nullable=False),
    Column("source", Unicode(300), nullable=False),
    Column("seeders", Integer),  # these two are null unless a tracker knows the torrent
    Column("leechers", Integer),
    Column("counted_at", MOMENT),  # when the trackers were last asked
    Column("labels", Unicode(1000)),  # joined by commas, or null for none
    Column("subcategory", Unicode(16)),
    Column("counted_by", Unicode(300)),  # the tracker that gave the count of seeders
    # False for a row that was imported, and whose metadata nobody has checked against its hash.
    Column("verified", Boolean, nullable=False, server_default=true()),
    *(
        Index(f"ix_torrent_{key}", key, "id")
        for key in ("first_seen", "total_size", "hits", "seeders", "counted_at")
    ),
    implicit_returning=False,  # SQL Server refuses OUTPUT on a table with a master's trigger
)

torrent_file = Table(
    own("torrent_file"),
    metadata,
    Column("torrent_id", ID, ForeignKey("torrent.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("raw_path", TEXT, nullable=False),
    Column("path", TEXT, nullable=False),
    Column("size", BigInteger, nullable=False),
)

# The files that the rules take for advertising. Only the rules and the blocks read them.
advert = Table(
    own("infoant_advert"),
    metadata,
    _torrent_key(),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("raw_path", TEXT, nullable=False),
    Column("size", BigInteger, nullable=False),
)

release = Table(
    own("torrent_release"),
    metadata,
    _torrent_key(),
    Column("kind", Unicode(16), nullable=False),
    Column("title", Unicode(1000), nullable=False),
    *(
        Column(name, Integer)
        for name in ("year", "season", "last_season", "episode", "last_episode")
    ),
    Column("air_date", Date),
    Column("resolution", Integer),
    Column("anime", Boolean, nullable=False),
)

# Videos whose names wait for the model.
unparsed = Table(own("infoant_unparsed"), metadata, _torrent_key())

# Its text index is each database's own: see search/indexes.py.
search = Table(
    own("infoant_search"),
    metadata,
    _torrent_key(),
    Column("name_words", WORDS, nullable=False),
    Column("all_words", WORDS, nullable=False),
)

page_record = Table(
    own("page_record"),
    metadata,
    Column("url_hash", Unicode(64), primary_key=True),  # SHA-256, since a URL is too long for a key
    Column("url", TEXT, nullable=False),
    Column("profile", Unicode(300), nullable=False),
    Column("fields", JSON_TEXT, nullable=False),
    Column("crawled_at", MOMENT, nullable=False),
    Column("first_seen", MOMENT),
    Column("changed_at", MOMENT),
    Column("gone_at", MOMENT),
    Column("returned_at", MOMENT),  # when it came back, or moved here, with the same fields
    Column("read_from", TEXT),  # the page that gave it, if that is not at `url`
    Column("position", Integer),  # among its page's records, if that has several
    Column("page_hash", Unicode(64), index=True),  # of its page's URL, which a list's rows share
    # The hash of its plain address, or for a list's row, of the name by which the site knows it.
    Column("plain_hash", Unicode(64), index=True),
    # A change that waits for the end of a crawl, and that crawl's id: see sites/records/holds.py.
    Column("held", JSON_TEXT),
    Column("held_by", Unicode(36), index=True),
)

# From which start addresses each page with records was found: see sites/records/starts.py.
page_start = Table(
    own("infoant_page_start"),
    metadata,
    Column("page_hash", Unicode(64), primary_key=True),
    Column("start", Unicode(16), primary_key=True, index=True),
)

# A row for each record that is not gone. Text indexes need a number for a key.
page_search = Table(
    own("infoant_page_search"),
    metadata,
    Column("id", ID, Identity(), primary_key=True),
    Column(
        "url_hash",
        Unicode(64),
        ForeignKey("page_record.url_hash", ondelete="CASCADE"),
        nullable=False,
        unique=True,
        index=True,
    ),
    Column("name_words", WORDS, nullable=False),
    Column("all_words", WORDS, nullable=False),
    implicit_returning=False,
)

posting = _postings("infoant_word", "infoant_search.torrent_id")
page_posting = _postings("infoant_page_word", "infoant_page_search.id")

# What the last crawl learnt at an address: see sites/memory.py.
page_state = Table(
    own("infoant_page"),
    metadata,
    Column("url_hash", Unicode(64), primary_key=True),
    Column("state", BYTES, nullable=False),
    Column("read_at", MOMENT, nullable=False, index=True),
)

# The URL from which each row of our own table `video` got its details: see videos/origins.py.
video_origin = Table(
    own("infoant_video_origin"),
    metadata,
    Column("video_id", BigInteger, primary_key=True, autoincrement=False),
    Column("url_hash", Unicode(64), nullable=False),
)

demand = Table(
    own("demand"),
    metadata,
    Column("day", Date, primary_key=True),
    Column("country", Unicode(2), primary_key=True),
    Column("category", Unicode(16), primary_key=True),
    Column("total", BigInteger, nullable=False),
)

receipt = Table(
    own("infoant_receipt"),
    metadata,
    Column("job", Unicode(36), primary_key=True),
    Column("subject", Unicode(40), primary_key=True),
    Column("serial", Integer, primary_key=True),
    Column("outcomes", Unicode(1000), nullable=False),
    Column("written_at", MOMENT, nullable=False, index=True),
)

block = Table(
    own("infoant_block"),
    metadata,
    Column("id", Unicode(64), primary_key=True),
    Column("kind", Unicode(16), nullable=False, index=True),
    Column("value", Unicode(400), nullable=False),
    Column("added_at", MOMENT, nullable=False),
    Column("name", Unicode(400)),
    Column("added_by", Unicode(400)),
)

backfill = Table(
    own("infoant_backfill"),
    metadata,
    Column("name", Unicode(64), primary_key=True),
    Column("after_id", BigInteger, nullable=False),
    Column("until_id", BigInteger, nullable=False),
)


# A catalogue works without `demand`, since a master may have a table of its own by that name.
REQUIRED_TABLES = sorted(metadata.tables.keys() - {demand.name})


def join_labels(labels: Iterable[str]) -> str | None:
    """Returns a torrent's labels as its column holds them."""
    return ",".join(sorted(set(labels))) or None


def split_labels(column: str | None) -> list[str]:
    return column.split(",") if column else []


def utc_at(seconds: float) -> datetime:
    """A Unix time as every database gives it back: naive, and in whole milliseconds."""
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.replace(tzinfo=None, microsecond=moment.microsecond // 1000 * 1000)


def utc_now() -> datetime:
    return utc_at(time.time())

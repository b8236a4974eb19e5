"""The catalogue's tables as they are today. A change here needs a migration.

The texts under `doc` go into the manual, by `make docs`.
"""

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
    Column("id", ID, Identity(), primary_key=True, doc="The key."),
    Column(
        "infohash",
        Unicode(40),
        nullable=False,
        unique=True,
        index=True,
        doc="40 lower-case hex digits. A v2-only torrent has the first 40 of its SHA-256.",
    ),
    Column("infohash_v2", Unicode(64), doc="The SHA-256 of a v2 or hybrid torrent."),
    Column(
        "infohash_v2_short",
        Unicode(40),
        index=True,
        doc="Its first 40 digits, by which the DHT knows the torrent.",
    ),
    Column(
        "raw_name",
        TEXT,
        nullable=False,
        doc="The name as the torrent gives it. Its `encoding` applies only if its names are not"
        " UTF-8. Bytes that do not decode are kept as escapes such as `\\xe9`.",
    ),
    Column(
        "name", TEXT, nullable=False, doc="The name to show, without site names. It is never empty."
    ),
    Column(
        "category", Unicode(16), doc="`movie`, `music`, `picture`, `book`, `program` or `other`."
    ),
    Column(
        "language",
        Unicode(16),
        doc="`zh`, `ja`, `ko`, `en` or `other`, by the name's letters and tags.",
    ),
    Column(
        "total_size",
        BigInteger,
        nullable=False,
        doc="The bytes of all files but padding, or 0 if an import did not give them.",
    ),
    Column("file_count", Integer, nullable=False, doc="The number of those files, or 0 likewise."),
    Column("private", Boolean, nullable=False, doc="The torrent's private flag."),
    Column(
        "hits",
        Integer,
        nullable=False,
        doc="The number of requests that asked for it.",
    ),
    Column(
        "first_seen", MOMENT, nullable=False, doc="When it was stored, or a log's earlier time."
    ),
    Column("last_seen", MOMENT, nullable=False, doc="When it was last asked for."),
    Column(
        "source",
        Unicode(300),
        nullable=False,
        doc="The host of the cache or site that gave it, or `peers`, `archive` or `import`.",
    ),
    Column(
        "seeders",
        Integer,
        doc="The largest count among the trackers. It is null unless one knows the torrent, and"
        " stays while that tracker is away.",
    ),
    Column("leechers", Integer, doc="Likewise."),
    Column("counted_at", MOMENT, doc="When the trackers were last asked."),
    Column("labels", Unicode(1000), doc="Its labels in alphabetical order, joined by commas."),
    Column("subcategory", Unicode(16), doc="`ebook`, `comic`, `audiobook`, `mp3` or `lossless`."),
    Column("counted_by", Unicode(300), doc="The tracker that gave `seeders`."),
    Column(
        "verified",
        Boolean,
        nullable=False,
        server_default=true(),
        doc="False if it was imported from an index, and not checked against its hash.",
    ),
    *(
        Index(f"ix_torrent_{key}", key, "id")
        for key in ("first_seen", "total_size", "hits", "seeders", "counted_at")
    ),
    implicit_returning=False,  # SQL Server refuses OUTPUT on a table with a master's trigger
    info={"doc": "Each torrent has one row. Tracker URLs and peers' addresses are never stored."},
)

torrent_file = Table(
    own("torrent_file"),
    metadata,
    Column("torrent_id", ID, ForeignKey("torrent.id", ondelete="CASCADE"), primary_key=True),
    Column(
        "position",
        Integer,
        primary_key=True,
        doc="Its place in the torrent, from 0 and without padding.",
    ),
    Column(
        "raw_path",
        TEXT,
        nullable=False,
        doc="The torrent's own text for the path, joined by `/`. It may hold `..`, so never "
        "open it as a path.",
    ),
    Column("path", TEXT, nullable=False, doc="The path to show, without site names."),
    Column("size", BigInteger, nullable=False, doc="Bytes. A symlink has 0."),
    info={"doc": "Each file has one row, except for padding and advertising."},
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
    Column("kind", Unicode(16), nullable=False, doc="`film` or `series`."),
    Column("title", Unicode(1000), nullable=False),
    *(
        Column(name, Integer, doc=doc)
        for name, doc in {
            "year": "A dated show without a year of its own has that of its date.",
            "season": "Anime, `E07`, `Part 2` and `3of6` have none.",
            "last_season": "The same, unless the torrent has a range.",
            "episode": "A season pack has none.",
            "last_episode": "The same, unless the torrent has a range.",
        }.items()
    ),
    Column("air_date", Date, doc="The date of a dated show. In `05.03.2025` the day comes first."),
    Column("resolution", Integer, doc="The number of lines, such as 1080."),
    Column(
        "anime",
        Boolean,
        nullable=False,
        doc="Whether the name is in the style of an anime release.",
    ),
    info={
        "doc": "Each torrent of the category `movie` has one row, with what its name states. An "
        "unusual name gets its row a little later, from a small model. Where that cannot be"
        " installed, the rules' best guess is used."
    },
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
    Column(
        "url_hash",
        Unicode(64),
        primary_key=True,
        doc="The key, which is the SHA-256 of the unmasked address. A list's row keeps the key "
        "that it first got.",
    ),
    Column(
        "url",
        TEXT,
        nullable=False,
        doc="The page's canonical address, without session ids and with keys masked.",
    ),
    Column("profile", Unicode(300), nullable=False, doc="The `profile/version` that matched."),
    Column("fields", JSON_TEXT, nullable=False, doc="A JSON object, with keys masked."),
    Column("crawled_at", MOMENT, nullable=False, doc="When a crawl last read or confirmed it."),
    Column("first_seen", MOMENT, doc="When it was first stored."),
    Column("changed_at", MOMENT, doc="When its fields last changed."),
    Column(
        "gone_at",
        MOMENT,
        doc="When it was found gone, or moved to another address. It is null again if the "
        "record returns.",
    ),
    Column("returned_at", MOMENT, doc="When it came back, or moved here, with the same fields."),
    Column("read_from", TEXT, doc="The page that gave it, if that is not at `url`."),
    Column("position", Integer, doc="For a list's row, its place on the page, from 0."),
    Column(
        "page_hash",
        Unicode(64),
        index=True,
        doc="For infoant: the hash of its page's address, which a list's rows share.",
    ),
    Column(
        "plain_hash",
        Unicode(64),
        index=True,
        doc="For infoant: the hash of a list's row's name, or of a plain address, or null.",
    ),
    Column("held", JSON_TEXT, doc="For infoant: a change that is judged at the end of a crawl."),
    Column("held_by", Unicode(36), index=True, doc="For infoant: that crawl's id."),
    info={"doc": "Each record of a crawled site has one row."},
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
    Column("day", Date, primary_key=True, doc="A UTC date."),
    Column("country", Unicode(2), primary_key=True, doc="An ISO 3166 code, or `ZZ` for unknown."),
    Column("category", Unicode(16), primary_key=True),
    Column(
        "total",
        BigInteger,
        nullable=False,
        doc="Log lines with an address. In the DHT, an address counts once a day for each torrent.",
    ),
    info={
        "doc": "It is filled only with `INFOANT_GEOIP`. No country is kept for any one torrent, so"
        " a hash that was missed is not counted. A master's own table by this name is left "
        "alone."
    },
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

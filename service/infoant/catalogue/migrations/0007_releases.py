"""Release fields, and a text index for MySQL and SQL Server. Both are filled in the background."""

import sqlalchemy as sa
from alembic.operations import Operations

from infoant.catalogue.ddl import create_index, create_table
from infoant.catalogue.tables import ID, WORD

revision = "0007"
down_revision = "0006"

_NUMBERS = ("year", "season", "last_season", "episode", "last_episode")
_POSTINGS = {
    "infoant_word": "infoant_search.torrent_id",
    "infoant_page_word": "infoant_page_search.id",
}


def upgrade(op: Operations) -> None:
    create_table(
        op,
        "torrent_release",
        _key("torrent_id", "torrent.id"),
        sa.Column("kind", sa.Unicode(16), nullable=False),
        sa.Column("title", sa.Unicode(1000), nullable=False),
        *(sa.Column(name, sa.Integer) for name in _NUMBERS),
        sa.Column("air_date", sa.Date),
        sa.Column("resolution", sa.Integer),
        sa.Column("anime", sa.Boolean, nullable=False),
    )
    create_table(op, "infoant_unparsed", _key("torrent_id", "torrent.id"))
    for name, parent in _POSTINGS.items():
        create_table(
            op,
            name,
            sa.Column("word", WORD, primary_key=True),
            sa.Column("in_name", sa.Boolean, primary_key=True),
            _key("words_id", parent),
        )
        create_index(op, name, "words_id")
    if op.get_context().dialect.name == "sqlite":  # other programs delete with foreign keys off
        op.execute(
            "CREATE TRIGGER infoant_release_gone AFTER DELETE ON torrent BEGIN "
            "DELETE FROM torrent_release WHERE torrent_id = old.id; "
            "DELETE FROM infoant_unparsed WHERE torrent_id = old.id; END"
        )
    op.execute(
        "INSERT INTO infoant_backfill (name, after_id, until_id) "
        "SELECT 'releases', 0, id FROM torrent WHERE id = (SELECT MAX(id) FROM torrent)"
    )
    op.execute("DELETE FROM infoant_page_search")  # records get their words anew
    op.execute("DELETE FROM infoant_backfill WHERE name = 'pages'")
    op.execute(
        "INSERT INTO infoant_backfill (name, after_id, until_id) SELECT 'pages', 0, 0 "
        "FROM page_record WHERE url_hash = (SELECT MAX(url_hash) FROM page_record)"
    )


def _key(name: str, parent: str) -> sa.Column[int]:
    key = sa.ForeignKey(parent, ondelete="CASCADE")
    return sa.Column(name, ID, key, primary_key=True, autoincrement=False)

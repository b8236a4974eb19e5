"""Words to search by, and the orders of results. Stored torrents get theirs in the background."""

import sqlalchemy as sa
from alembic.operations import Operations

from infoant.catalogue.ddl import create_index, create_table
from infoant.catalogue.tables import ID, WORDS

revision = "0004"
down_revision = "0003"

_TOKENS = "{row}.all_words || replace(rtrim({row}.name_words), ' ', ' ^')"
_TEXT_INDEXES = {
    "sqlite": [
        "CREATE VIRTUAL TABLE infoant_fts USING fts5"
        "(words, content='', columnsize=0, tokenize=\"ascii tokenchars '^=|'\")",
        "CREATE TRIGGER infoant_fts_add AFTER INSERT ON infoant_search BEGIN "
        "INSERT INTO infoant_fts (rowid, words) "
        f"VALUES (new.torrent_id, {_TOKENS.format(row='new')}); END",
        "CREATE TRIGGER infoant_fts_remove AFTER DELETE ON infoant_search BEGIN "
        "INSERT INTO infoant_fts (infoant_fts, rowid, words) "
        f"VALUES ('delete', old.torrent_id, {_TOKENS.format(row='old')}); END",
        # Other programs delete with foreign keys off, and SQLite then uses the id again.
        "CREATE TRIGGER infoant_torrent_gone AFTER DELETE ON torrent BEGIN "
        "DELETE FROM infoant_search WHERE torrent_id = old.id; "
        "DELETE FROM torrent_file WHERE torrent_id = old.id; END",
    ],
    # Every search reads the whole pending list, so it is kept short.
    "postgresql": [
        f"CREATE INDEX infoant_gin_{column} ON infoant_search "
        f"USING gin (array_to_tsvector(string_to_array(btrim({column}), ' '))) "
        "WITH (gin_pending_list_limit = 1024)"
        for column in ("name_words", "all_words")
    ],
}


def upgrade(op: Operations) -> None:
    create_table(
        op,
        "infoant_search",
        sa.Column(
            "torrent_id",
            ID,
            sa.ForeignKey("torrent.id", ondelete="CASCADE"),
            primary_key=True,
            autoincrement=False,
        ),
        sa.Column("name_words", WORDS, nullable=False),
        sa.Column("all_words", WORDS, nullable=False),
    )
    for statement in _TEXT_INDEXES.get(op.get_context().dialect.name, []):
        op.execute(statement)
    for column in ("first_seen", "total_size", "hits"):
        create_index(op, "torrent", column, "id")
    op.execute(
        "INSERT INTO infoant_backfill (name, after_id, until_id) "
        "SELECT 'search', 0, id FROM torrent WHERE id = (SELECT MAX(id) FROM torrent)"
    )

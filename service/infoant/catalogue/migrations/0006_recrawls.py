"""When records changed or went, their words, and what a crawl remembers of each address."""

import sqlalchemy as sa
from alembic.operations import Operations

from infoant.catalogue.ddl import add_column, create_index, create_table
from infoant.catalogue.tables import BYTES, ID, MOMENT, TEXT, WORDS

revision = "0006"
down_revision = "0005"

_TOKENS = "{row}.all_words || replace(rtrim({row}.name_words), ' ', ' ^')"
_TEXT_INDEXES = {
    "sqlite": [
        "CREATE VIRTUAL TABLE infoant_page_fts USING fts5"
        "(words, content='', columnsize=0, tokenize=\"ascii tokenchars '^=|'\")",
        "CREATE TRIGGER infoant_page_fts_add AFTER INSERT ON infoant_page_search BEGIN "
        "INSERT INTO infoant_page_fts (rowid, words) "
        f"VALUES (new.id, {_TOKENS.format(row='new')}); END",
        "CREATE TRIGGER infoant_page_fts_remove AFTER DELETE ON infoant_page_search BEGIN "
        "INSERT INTO infoant_page_fts (infoant_page_fts, rowid, words) "
        f"VALUES ('delete', old.id, {_TOKENS.format(row='old')}); END",
        # Other programs delete with foreign keys off.
        "CREATE TRIGGER infoant_record_gone AFTER DELETE ON page_record BEGIN "
        "DELETE FROM infoant_page_search WHERE url_hash = old.url_hash; END",
    ],
    "postgresql": [
        f"CREATE INDEX infoant_page_gin_{column} ON infoant_page_search "
        f"USING gin (array_to_tsvector(string_to_array(btrim({column}), ' '))) "
        "WITH (gin_pending_list_limit = 1024)"
        for column in ("name_words", "all_words")
    ],
}


def upgrade(op: Operations) -> None:
    for name in ("first_seen", "changed_at", "gone_at", "returned_at"):
        add_column(op, "page_record", sa.Column(name, MOMENT))
    add_column(op, "page_record", sa.Column("read_from", TEXT))
    add_column(op, "page_record", sa.Column("position", sa.Integer))
    for name in ("page_hash", "plain_hash"):
        add_column(op, "page_record", sa.Column(name, sa.Unicode(64)))
        create_index(op, "page_record", name)
    create_table(
        op,
        "infoant_page_search",
        sa.Column("id", ID, sa.Identity(), primary_key=True),
        sa.Column(
            "url_hash",
            sa.Unicode(64),
            sa.ForeignKey("page_record.url_hash", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("name_words", WORDS, nullable=False),
        sa.Column("all_words", WORDS, nullable=False),
    )
    create_index(op, "infoant_page_search", "url_hash", unique=True)
    for statement in _TEXT_INDEXES.get(op.get_context().dialect.name, []):
        op.execute(statement)
    create_table(
        op,
        "infoant_page",
        sa.Column("url_hash", sa.Unicode(64), primary_key=True),
        sa.Column("state", BYTES, nullable=False),
        sa.Column("read_at", MOMENT, nullable=False),
    )
    create_index(op, "infoant_page", "read_at")
    op.execute(
        "UPDATE page_record SET first_seen = crawled_at, changed_at = crawled_at, "
        "page_hash = url_hash WHERE page_hash IS NULL"
    )
    op.execute(
        "INSERT INTO infoant_backfill (name, after_id, until_id) SELECT 'pages', 0, 0 "
        "FROM page_record WHERE url_hash = (SELECT MAX(url_hash) FROM page_record)"
    )

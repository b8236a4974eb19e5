"""Asks for the backfills that mask the keys in page records, and in what crawls remember."""

from alembic.operations import Operations

revision = "0009"
down_revision = "0008"


def upgrade(op: Operations) -> None:
    op.execute("DELETE FROM infoant_backfill WHERE name = 'pages'")
    for name in ("pages", "page links"):
        op.execute(
            f"INSERT INTO infoant_backfill (name, after_id, until_id) SELECT '{name}', 0, 0 "
            "FROM (SELECT 1 AS one) AS one_row "
            "WHERE EXISTS (SELECT 1 FROM page_record) OR EXISTS (SELECT 1 FROM infoant_page)"
        )

"""The origins of videos' details, and the backfills that mask the keys in what crawls stored."""

from alembic.operations import Operations
from sqlalchemy import BigInteger, Column, Unicode

from infoant.catalogue.ddl import create_table

revision = "0009"
down_revision = "0008"


def upgrade(op: Operations) -> None:
    create_table(
        op,
        "infoant_video_origin",
        Column("video_id", BigInteger, primary_key=True, autoincrement=False),
        Column("url_hash", Unicode(64), nullable=False),
    )
    op.execute("DELETE FROM infoant_backfill WHERE name = 'pages'")
    for name in ("pages", "page links"):
        op.execute(
            f"INSERT INTO infoant_backfill (name, after_id, until_id) SELECT '{name}', 0, 0 "
            "FROM (SELECT 1 AS one) AS one_row "
            "WHERE EXISTS (SELECT 1 FROM page_record) OR EXISTS (SELECT 1 FROM infoant_page)"
        )

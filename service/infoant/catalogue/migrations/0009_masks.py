"""Where videos' details and records came from, and the changes to records that are held back.

It also asks for the backfills that mask the keys in what crawls have stored.
"""

from alembic.operations import Operations
from sqlalchemy import BigInteger, Column, Unicode

from infoant.catalogue.ddl import add_column, create_index, create_table
from infoant.catalogue.tables import JSON_TEXT

revision = "0009"
down_revision = "0008"


def upgrade(op: Operations) -> None:
    create_table(
        op,
        "infoant_video_origin",
        Column("video_id", BigInteger, primary_key=True, autoincrement=False),
        Column("url_hash", Unicode(64), nullable=False),
    )
    create_table(
        op,
        "infoant_page_start",
        Column("page_hash", Unicode(64), primary_key=True),
        Column("start", Unicode(16), primary_key=True),
    )
    create_index(op, "infoant_page_start", "start")
    add_column(op, "page_record", Column("held", JSON_TEXT))
    add_column(op, "page_record", Column("held_by", Unicode(36)))
    create_index(op, "page_record", "held_by")
    op.execute("DELETE FROM infoant_backfill WHERE name = 'pages'")
    for name in ("pages", "page links"):
        op.execute(
            f"INSERT INTO infoant_backfill (name, after_id, until_id) SELECT '{name}', 0, 0 "
            "FROM (SELECT 1 AS one) AS one_row "
            "WHERE EXISTS (SELECT 1 FROM page_record) OR EXISTS (SELECT 1 FROM infoant_page)"
        )

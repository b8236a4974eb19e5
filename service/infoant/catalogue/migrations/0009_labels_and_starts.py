"""Torrents' labels and advertising, the origins of videos and records, and held changes to records.

It also asks for the backfills that label torrents, and mask the keys in what crawls have stored.
"""

from alembic.operations import Operations
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Unicode, true

from infoant.catalogue.ddl import add_column, create_index, create_table
from infoant.catalogue.tables import ID, JSON_TEXT, TEXT

revision = "0009"
down_revision = "0008"


def upgrade(op: Operations) -> None:
    _change_torrents(op)
    _change_pages(op)


def _change_torrents(op: Operations) -> None:
    # Zeros were stored for the torrents that no tracker knew. This long statement comes first, so
    # that readers need not wait behind the locks which the others take.
    op.execute(
        "UPDATE torrent SET seeders = NULL, leechers = NULL, counted_at = NULL "
        "WHERE seeders = 0 AND leechers = 0"
    )
    add_column(op, "torrent", Column("labels", Unicode(1000)))
    add_column(op, "torrent", Column("subcategory", Unicode(16)))
    add_column(op, "torrent", Column("counted_by", Unicode(300)))
    add_column(op, "torrent", Column("verified", Boolean, nullable=False, server_default=true()))
    add_column(op, "infoant_block", Column("added_by", Unicode(400)))
    parent = ForeignKey("torrent.id", ondelete="CASCADE")
    create_table(
        op,
        "infoant_advert",
        Column("torrent_id", ID, parent, primary_key=True, autoincrement=False),
        Column("position", Integer, primary_key=True, autoincrement=False),
        Column("raw_path", TEXT, nullable=False),
        Column("size", BigInteger, nullable=False),
    )
    op.execute("DELETE FROM infoant_backfill WHERE name = 'labels'")
    op.execute(
        "INSERT INTO infoant_backfill (name, after_id, until_id) "
        "SELECT 'labels', 0, id FROM torrent WHERE id = (SELECT MAX(id) FROM torrent)"
    )


def _change_pages(op: Operations) -> None:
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

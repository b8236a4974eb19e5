"""Torrents, their files, and receipts."""

import sqlalchemy as sa
from alembic.operations import Operations

from infoant.catalogue.ddl import create_index, create_table
from infoant.catalogue.tables import ID, MOMENT

revision = "0001"
down_revision = None


def upgrade(op: Operations) -> None:
    create_table(
        op,
        "torrent",
        # On PostgreSQL an identity, unlike a serial, needs no grant of its own.
        sa.Column("id", ID, sa.Identity(), primary_key=True),
        sa.Column("infohash", sa.Unicode(40), nullable=False),
        sa.Column("infohash_v2", sa.Unicode(64)),
        sa.Column("infohash_v2_short", sa.Unicode(40)),
        sa.Column("raw_name", sa.Unicode(2000), nullable=False),
        sa.Column("name", sa.Unicode(2000), nullable=False),
        sa.Column("category", sa.Unicode(16)),
        sa.Column("language", sa.Unicode(16)),
        sa.Column("total_size", sa.BigInteger, nullable=False),
        sa.Column("file_count", sa.Integer, nullable=False),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.Column("hits", sa.Integer, nullable=False),
        sa.Column("first_seen", MOMENT, nullable=False),
        sa.Column("last_seen", MOMENT, nullable=False),
        sa.Column("source", sa.Unicode(300), nullable=False),
    )
    create_index(op, "torrent", "infohash", unique=True)
    create_index(op, "torrent", "infohash_v2_short")
    create_table(
        op,
        "torrent_file",
        sa.Column(
            "torrent_id", ID, sa.ForeignKey("torrent.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("raw_path", sa.Unicode(2000), nullable=False),
        sa.Column("path", sa.Unicode(2000), nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
    )
    create_table(
        op,
        "infoant_receipt",
        sa.Column("job", sa.Unicode(36), primary_key=True),
        sa.Column("subject", sa.Unicode(40), primary_key=True),
        sa.Column("serial", sa.Integer, primary_key=True),
        sa.Column("outcomes", sa.Unicode(1000), nullable=False),
        sa.Column("written_at", MOMENT, nullable=False),
    )
    create_index(op, "infoant_receipt", "written_at")

"""Blocks and backfills. Torrents stored without a category get one in the background."""

import sqlalchemy as sa
from alembic.operations import Operations

from infoant.catalogue.ddl import create_index, create_table
from infoant.catalogue.tables import MOMENT

revision = "0002"
down_revision = "0001"


def upgrade(op: Operations) -> None:
    create_table(
        op,
        "infoant_block",
        sa.Column("id", sa.Unicode(64), primary_key=True),
        sa.Column("kind", sa.Unicode(16), nullable=False),
        sa.Column("value", sa.Unicode(400), nullable=False),
        sa.Column("added_at", MOMENT, nullable=False),
    )
    create_index(op, "infoant_block", "kind")
    create_table(
        op,
        "infoant_backfill",
        sa.Column("name", sa.Unicode(64), primary_key=True),
        sa.Column("after_id", sa.BigInteger, nullable=False),
        sa.Column("until_id", sa.BigInteger, nullable=False),
    )
    op.execute(
        "INSERT INTO infoant_backfill (name, after_id, until_id) "
        "SELECT 'classify', 0, COALESCE(MAX(id), 0) FROM torrent"
    )

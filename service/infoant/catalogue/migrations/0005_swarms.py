"""Seeders and leechers, and demand by country."""

import sqlalchemy as sa
from alembic.operations import Operations

from infoant.catalogue.ddl import add_column, create_index, create_table, is_taken
from infoant.catalogue.tables import MOMENT

revision = "0005"
down_revision = "0004"


def upgrade(op: Operations) -> None:
    add_column(op, "torrent", sa.Column("seeders", sa.Integer))
    add_column(op, "torrent", sa.Column("leechers", sa.Integer))
    add_column(op, "torrent", sa.Column("counted_at", MOMENT))
    for column in ("seeders", "counted_at"):
        create_index(op, "torrent", column, "id")
    if not is_taken(op, "demand"):
        create_table(
            op,
            "demand",
            sa.Column("day", sa.Date, primary_key=True),
            sa.Column("country", sa.Unicode(2), primary_key=True),
            sa.Column("category", sa.Unicode(16), primary_key=True),
            sa.Column("total", sa.BigInteger, nullable=False),
        )

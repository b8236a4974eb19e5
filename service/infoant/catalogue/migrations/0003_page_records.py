"""What profiles read from a site's pages."""

import sqlalchemy as sa
from alembic.operations import Operations

from infoant.catalogue.ddl import create_table
from infoant.catalogue.tables import JSON_TEXT, MOMENT

revision = "0003"
down_revision = "0002"


def upgrade(op: Operations) -> None:
    create_table(
        op,
        "page_record",
        sa.Column("url_hash", sa.Unicode(64), primary_key=True),
        sa.Column("url", sa.Unicode(2000), nullable=False),
        sa.Column("profile", sa.Unicode(300), nullable=False),
        sa.Column("fields", JSON_TEXT, nullable=False),
        sa.Column("crawled_at", MOMENT, nullable=False),
    )

"""A blocked torrent's name, where the operator chooses to keep it."""

import sqlalchemy as sa
from alembic.operations import Operations

from infoant.catalogue.ddl import add_column

revision = "0008"
down_revision = "0007"


def upgrade(op: Operations) -> None:
    add_column(op, "infoant_block", sa.Column("name", sa.Unicode(400)))

"""What the console shows: recent history, sources, and each callback's attempts."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0002"
down_revision = "0001"


def upgrade(op: Operations) -> None:
    op.add_column(
        "job", sa.Column("callback_login", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.execute("UPDATE job SET callback_login = (callback_secret IS NOT NULL)")
    op.add_column("outbox", sa.Column("log", sa.JSON, nullable=False, server_default="[]"))
    op.create_table(
        "history",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("moment", sa.BigInteger, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("label", sa.Text, primary_key=True),
        sa.Column("value", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "source",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("heard_at", sa.Double, nullable=False),
        sa.Column("fault", sa.Text, nullable=False),
        sa.Column("resting", sa.Boolean, nullable=False),
    )

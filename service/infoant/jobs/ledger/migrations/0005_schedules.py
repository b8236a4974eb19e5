"""Misses that wait to be tried again, and schedules."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0005"
down_revision = "0004"


def upgrade(op: Operations) -> None:
    op.create_table(
        "miss_database",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("database", sa.JSON, nullable=False),
        sa.Column("database_secret", sa.Text),
        sa.Column("waiting", sa.Integer, nullable=False),
        sa.Column("job_id", sa.Integer),
    )
    op.create_table(
        "miss",
        sa.Column("database", sa.Text, primary_key=True),
        sa.Column("item", sa.Text, primary_key=True),
        sa.Column("brief", sa.Text, nullable=False),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("missed_at", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_miss_due", "miss", ["database", "tries", "missed_at"])
    op.create_table(
        "schedule",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("fence", sa.Integer, nullable=False),
        sa.Column("free_at", sa.Double, nullable=False),
        sa.Column("requested_at", sa.Double),
        sa.Column("started_at", sa.Double),
        sa.Column("ended_at", sa.Double),
        sa.Column("result", sa.Text, nullable=False),
        sa.Column("error", sa.Text, nullable=False),
        sa.Column("state", sa.JSON, nullable=False),
    )

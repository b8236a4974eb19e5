"""A sealed callback address, and callbacks that queue by their receiver's origin."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0004"
down_revision = "0003"


def upgrade(op: Operations) -> None:
    op.add_column("job", sa.Column("callback_sealed", sa.Text))
    connection = op.get_bind()
    origins = [
        {"job": job_id, "origin": "/".join(receiver.split("/")[:3]).lower()}
        for job_id, receiver in connection.execute(sa.text("SELECT job_id, receiver FROM outbox"))
    ]
    if origins:
        change = sa.text("UPDATE outbox SET receiver = :origin WHERE job_id = :job")
        connection.execute(change, origins)
    pending = sa.text("due_at IS NOT NULL")
    op.create_index(
        "ix_outbox_receiver",
        "outbox",
        ["receiver", "due_at"],
        sqlite_where=pending,
        postgresql_where=pending,
    )

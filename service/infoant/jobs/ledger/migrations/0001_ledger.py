"""Jobs, their chunks, the callback outbox, and totals."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0001"
down_revision = None


def upgrade(op: Operations) -> None:
    op.create_table(
        "job",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("uuid", sa.Text, nullable=False),
        sa.Column("master", sa.Text, nullable=False),
        sa.Column("session_id", sa.BigInteger, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("database", sa.JSON, nullable=False),
        sa.Column("database_secret", sa.Text),
        sa.Column("callback_url", sa.Text, nullable=False),
        sa.Column("callback_secret", sa.Text),
        sa.Column("large", sa.Boolean, nullable=False),
        sa.Column("open", sa.Integer, nullable=False),
        sa.Column("score", sa.JSON, nullable=False),
        sa.Column("accepted_at", sa.Double, nullable=False),
        sa.Column("deadline", sa.Double),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("cut_outcome", sa.Text),
        sa.Column("cut_reason", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_job_session", "job", ["master", "session_id"])
    op.create_index("ix_job_queue", "job", ["finished_at", "large", "id"])
    unfinished = sa.text("finished_at IS NULL")
    op.create_index(
        "ix_job_unfinished",
        "job",
        ["master", "session_id"],
        unique=True,
        sqlite_where=unfinished,
        postgresql_where=unfinished,
    )
    op.create_table(
        "chunk",
        sa.Column(
            "job_id", sa.Integer, sa.ForeignKey("job.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("lane", sa.Text, nullable=False),
        sa.Column("pages", sa.Boolean, nullable=False),
        sa.Column("free_at", sa.Double),
        sa.Column("owner", sa.Text),
        sa.Column("fence", sa.Integer, nullable=False),
        sa.Column("losses", sa.Integer, nullable=False),
        sa.Column("trial", sa.JSON, nullable=False),
        sa.Column("on_trial_alone", sa.Boolean, nullable=False),
        sa.Column("strikes", sa.JSON, nullable=False),
        sa.Column("outcomes", sa.Text, nullable=False),
        sa.Column("reasons", sa.JSON, nullable=False),
        sa.Column("items", sa.JSON, nullable=False),
        sa.Column("briefs", sa.JSON, nullable=False),
    )
    op.create_index("ix_chunk_free", "chunk", ["job_id", "lane", "free_at", "number"])
    op.create_index("ix_chunk_owner", "chunk", ["owner"])
    op.create_table(
        "admitted",
        sa.Column(
            "job_id", sa.Integer, sa.ForeignKey("job.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "outbox",
        sa.Column(
            "job_id", sa.Integer, sa.ForeignKey("job.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("receiver", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("due_at", sa.Double, index=True),
        sa.Column("give_up_at", sa.Double, nullable=False),
        sa.Column("fence", sa.Integer, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("last_error", sa.Text, nullable=False),
    )
    op.create_table(
        "tally",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("label", sa.Text, primary_key=True),
        sa.Column("value", sa.BigInteger, nullable=False),
    )

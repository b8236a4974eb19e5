"""What the console finds jobs by, the sources' latest answers, and who is signed in."""

import json

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0006"
down_revision = "0005"

_STATUSES = {
    -4: ["cancelled"],
    -3: ["database_error"],
    -1: ["timeout", "network_error", "not_found"],
    -2: ["crashed", "parse_error", "invalid"],
}


def upgrade(op: Operations) -> None:
    op.add_column("job", sa.Column("lane", sa.Text, nullable=False, server_default=""))
    op.add_column("job", sa.Column("status", sa.Integer))
    op.add_column("job", sa.Column("retry_of", sa.Integer))
    retries = sa.text("retry_of IS NOT NULL")
    op.create_index(
        "ix_job_retry", "job", ["retry_of"], sqlite_where=retries, postgresql_where=retries
    )
    op.add_column("outbox", sa.Column("request", sa.Text))
    op.add_column("source", sa.Column("recent", sa.Text, nullable=False, server_default=""))
    op.create_table(
        "sign_in",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("token_proof", sa.Text, nullable=False),
        sa.Column("ends_at", sa.Double, nullable=False),
    )
    op.execute(
        "UPDATE job SET lane = coalesce("
        "(SELECT lane FROM chunk WHERE job_id = job.id AND number = 0), '')"
    )
    connection = op.get_bind()
    finished = sa.text("SELECT id, CAST(score AS TEXT) FROM job WHERE finished_at IS NOT NULL")
    if rows := [
        {"job": at, "status": _status(score)} for at, score in connection.execute(finished)
    ]:
        connection.execute(sa.text("UPDATE job SET status = :status WHERE id = :job"), rows)


def _status(score: str) -> int:
    saved = json.loads(score)
    seen = {name for key in ("counts", "verdicts") for name, n in saved.get(key, {}).items() if n}
    return next((status for status, names in _STATUSES.items() if seen.intersection(names)), 0)

"""Who owns each embedded catalogue, which jobs repeat others, and how a watch's jobs fare.

It also marks the stored jobs as not yet sealed. That needs the secret key, so `seal_old_jobs` does
it when the service starts.
"""

import json

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0007"
down_revision = "0006"


def upgrade(op: Operations) -> None:
    op.add_column(
        "job", sa.Column("is_sealed", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("job", sa.Column("earlier", sa.JSON, nullable=False, server_default="[]"))
    op.create_index("ix_job_master", "job", ["master", "id"])
    op.add_column("schedule", sa.Column("jobs_error", sa.Text, nullable=False, server_default=""))
    owners = op.create_table(
        "catalogue_owner",
        sa.Column("catalogue", sa.Text, primary_key=True),
        sa.Column("master", sa.Text, primary_key=True),
    )
    named = sa.text('SELECT DISTINCT master, CAST("database" AS TEXT) FROM job')
    pairs = set()
    for master, database in op.get_bind().execute(named):
        target = json.loads(database)
        if target["type"] == "embedded":
            pairs.add((target["name"], master))
    op.bulk_insert(owners, [{"catalogue": name, "master": master} for name, master in pairs])

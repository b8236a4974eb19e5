"""Catalogues' owners, jobs that repeat others, how a watch's jobs fare, and what forms have done.

It also renames some columns, and brings the JSON of format 0003 to today's shape. The stored jobs
are marked as not yet sealed: that needs the secret key, so `seal_old_jobs` does it at start.
"""

import json

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0007"
down_revision = "0006"


_RENAMED_COLUMNS = [
    ("job", "score", "progress"),
    ("chunk", "briefs", "payloads"),
    ("chunk", "strikes", "crash_counts"),
    ("chunk", "trial", "marked_items"),
    ("chunk", "on_trial_alone", "is_isolated"),
    ("miss", "brief", "payload"),
]


def upgrade(op: Operations) -> None:
    op.rename_table("tally", "counter")
    for table, old, new in _RENAMED_COLUMNS:
        op.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    _name_missed_sources(op.get_bind())
    _count_reasons(op.get_bind())
    _name_site_crawls(op.get_bind())
    op.add_column(
        "job", sa.Column("is_sealed", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("job", sa.Column("earlier", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("chunk", sa.Column("sort_keys", sa.JSON, nullable=False, server_default="{}"))
    op.create_index("ix_job_master", "job", ["master", "id"])
    op.add_column("schedule", sa.Column("jobs_error", sa.Text, nullable=False, server_default=""))
    with op.batch_alter_table("outbox") as outbox:  # SQLite drops columns only since 3.35.
        outbox.drop_column("request")
    op.create_table(
        "sent_form",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("sent_at", sa.Double, nullable=False),
        sa.Column("result", sa.Text),
    )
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


def _name_missed_sources(connection: sa.Connection) -> None:
    """In format 0003, a hash's payload was a bare list: why the caches had missed it."""
    keys = sa.column("job_id", sa.Integer), sa.column("number", sa.Integer)
    chunk = sa.table("chunk", *keys, sa.column("lane"), sa.column("payloads", sa.JSON))
    query = sa.select(*keys, chunk.c.payloads).where(chunk.c.lane == "peers")
    for job_id, number, payloads in connection.execute(query).all():
        lists = {at: {"missed": each} for at, each in payloads.items() if isinstance(each, list)}
        if lists:
            ours = (chunk.c.job_id == job_id) & (chunk.c.number == number)
            connection.execute(sa.update(chunk).where(ours).values(payloads=payloads | lists))


def _count_reasons(connection: sa.Connection) -> None:
    """In format 0003, a job kept only the first reason for each outcome, and counted none."""
    job = sa.table("job", sa.column("id"), sa.column("progress", sa.JSON))
    for job_id, progress in connection.execute(sa.select(job)).all():
        counted = progress.get("reasons", {})
        first = {outcome: {cause: 1} for outcome, cause in progress.get("causes", {}).items()}
        if first.keys() - counted.keys():
            changed = progress | {"reasons": first | counted}
            connection.execute(sa.update(job).where(job.c.id == job_id).values(progress=changed))


def _name_site_crawls(connection: sa.Connection) -> None:
    """Their option `aliases` becomes `is_site_crawl`, and their progress learns of `strict`."""
    job = sa.table(
        "job", sa.column("id"), sa.column("options", sa.JSON), sa.column("progress", sa.JSON)
    )
    for job_id, options, progress in connection.execute(sa.select(job)).all():
        if options.pop("aliases", False):
            changes = {
                "options": options | {"is_site_crawl": True},
                "progress": progress | {"is_strict": options.get("strict", False)},
            }
            connection.execute(sa.update(job).where(job.c.id == job_id).values(changes))

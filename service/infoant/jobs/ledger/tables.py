"""The ledger's tables today. A change here needs a migration. Times are Unix seconds."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

metadata = MetaData()

job = Table(
    "job",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("uuid", Text, nullable=False),
    Column("master", Text, nullable=False),
    Column("session_id", BigInteger, nullable=False),
    Column("options", JSON, nullable=False),  # a JobOptions
    Column("fingerprint", Text, nullable=False),
    Column("database", JSON, nullable=False),  # without its password
    Column("database_secret", Text),
    Column("callback_url", Text, nullable=False),  # only its origin
    Column("callback_sealed", Text),  # the whole address, but for its login
    Column("callback_secret", Text),
    Column("callback_login", Boolean, nullable=False, server_default=false()),  # the URL had one
    Column("large", Boolean, nullable=False),
    Column("open", Integer, nullable=False),
    Column("progress", JSON, nullable=False),  # see progress.py
    Column("accepted_at", Double, nullable=False),
    Column("deadline", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    # What the items still open became, if the job was cut short. Its chunks are not rewritten.
    Column("cut_outcome", Text),
    Column("cut_reason", Text),
    Column("lane", Text, nullable=False, server_default=""),  # of its first item
    Column("status", Integer),  # once it has finished
    Column("retry_of", Integer),  # the job whose failures an operator has had tried again
    Column("earlier", JSON, nullable=False, server_default="[]"),  # see repeats.py
    # Whether the job's URLs are encrypted. An earlier release stored them as plain text, and
    # `seal_old_jobs` encrypts those at start.
    Column("is_sealed", Boolean, nullable=False, default=True, server_default=false()),
    Index(
        "ix_job_retry",
        "retry_of",
        sqlite_where=text("retry_of IS NOT NULL"),
        postgresql_where=text("retry_of IS NOT NULL"),
    ),
    Index("ix_job_session", "master", "session_id"),
    Index("ix_job_master", "master", "id"),
    Index("ix_job_queue", "finished_at", "large", "id"),
    Index(
        "ix_job_unfinished",
        "master",
        "session_id",
        unique=True,
        sqlite_where=text("finished_at IS NULL"),
        postgresql_where=text("finished_at IS NULL"),
    ),
    sqlite_autoincrement=True,  # so that a pruned job's id never means another
)

chunk = Table(
    "chunk",
    metadata,
    Column("job_id", Integer, ForeignKey("job.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("lane", Text, nullable=False),
    Column("pages", Boolean, nullable=False),
    Column("free_at", Double),  # when it may be claimed; null once every item has its outcome
    Column("owner", Text),
    Column("fence", Integer, nullable=False, default=0),  # goes up with each claim
    Column("losses", Integer, nullable=False, default=0),  # owners that died holding it
    Column("marked_items", JSON, nullable=False, default=[]),  # see quarantine.py
    Column("is_isolated", Boolean, nullable=False, default=False),
    Column("crash_counts", JSON, nullable=False, default={}),
    Column("outcomes", Text, nullable=False),  # a letter for each item
    # By position. For an item that is still open, it is the reason that the deadline would give.
    Column("reasons", JSON, nullable=False, default={}),
    Column("items", JSON, nullable=False),
    Column("payloads", JSON, nullable=False),  # by position
    Column("sort_keys", JSON, nullable=False, server_default="{}"),  # by position
    Index("ix_chunk_free", "job_id", "lane", "free_at", "number"),
    Index("ix_chunk_owner", "owner"),
)

# The keys of the items that a job has taken: see frontier.py.
admitted = Table(
    "admitted",
    metadata,
    Column("job_id", Integer, ForeignKey("job.id", ondelete="CASCADE"), primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    sqlite_with_rowid=False,
)

outbox = Table(
    "outbox",
    metadata,
    Column("job_id", Integer, ForeignKey("job.id", ondelete="CASCADE"), primary_key=True),
    Column("receiver", Text, nullable=False),  # the address's origin
    Column("state", Text, nullable=False),
    Column("due_at", Double, index=True),  # null unless pending; pushed on while being sent
    Column("give_up_at", Double, nullable=False),
    Column("fence", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("last_error", Text, nullable=False),
    Column("log", JSON, nullable=False, server_default="[]"),  # of the latest attempts
    Index(
        "ix_outbox_receiver",
        "receiver",
        "due_at",
        sqlite_where=text("due_at IS NOT NULL"),
        postgresql_where=text("due_at IS NOT NULL"),
    ),
)

# Items that wait to be tried again, and the databases that they are for: see misses.py.
miss_database = Table(
    "miss_database",
    metadata,
    Column("name", Text, primary_key=True),
    Column("database", JSON, nullable=False),  # without its password
    Column("database_secret", Text),
    Column("waiting", Integer, nullable=False),
    Column("job_id", Integer),  # of the try under way
)

miss = Table(
    "miss",
    metadata,
    Column("database", Text, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("payload", Text, nullable=False),  # JSON
    Column("tries", Integer, nullable=False),  # after the first
    Column("missed_at", Double, nullable=False),
    Index("ix_miss_due", "database", "tries", "missed_at"),
    sqlite_with_rowid=False,
)

# What runs again and again, such as a watch: see schedules.py.
schedule = Table(
    "schedule",
    metadata,
    Column("name", Text, primary_key=True),
    Column("fence", Integer, nullable=False, default=0),  # goes up with each run
    Column("free_at", Double, nullable=False, default=0),  # pushed on while it runs
    Column("requested_at", Double),
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("result", Text, nullable=False, default=""),
    Column("error", Text, nullable=False, default=""),
    Column("state", JSON, nullable=False, default={}),  # where its next run goes on
    Column("jobs_error", Text, nullable=False, server_default=""),  # what is wrong with its jobs
)

# The masters that own each embedded catalogue. One without a row belongs to the operators.
catalogue_owner = Table(
    "catalogue_owner",
    metadata,
    Column("catalogue", Text, primary_key=True),
    Column("master", Text, primary_key=True),
)

# How many items ended, or how a source answered, in each few seconds of the last day.
history = Table(
    "history",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("moment", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

source = Table(
    "source",
    metadata,
    Column("name", Text, primary_key=True),
    Column("heard_at", Double, nullable=False),
    Column("fault", Text, nullable=False),
    Column("resting", Boolean, nullable=False),
    Column("recent", Text, nullable=False, server_default=""),  # see net/stats.py
)

# A browser's session in the console.
sign_in = Table(
    "sign_in",
    metadata,
    Column("id", Text, primary_key=True),  # a digest of its cookie
    Column("name", Text, nullable=False),
    Column("token_proof", Text, nullable=False),  # so that changing the token ends it
    Column("ends_at", Double, nullable=False),
)

# A form of the console that has acted, or is acting: see api/sent_forms.py.
sent_form = Table(
    "sent_form",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sent_at", Double, nullable=False),
    Column("result", Text),  # sealed JSON
)

# One row, in a cluster.
cluster = Table(
    "cluster",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key_proof", Text, nullable=False),
)

node = Table(
    "node",
    metadata,
    Column("name", Text, primary_key=True),
    Column("heard_at", Double, nullable=False),
)

# Totals for the metrics, which must not fall when jobs are pruned.
counter = Table(
    "counter",
    metadata,
    Column("name", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

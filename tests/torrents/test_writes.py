"""One suite for every database."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from infoant.catalogue import tables
from infoant.catalogue.errors import WriteRefused
from infoant.jobs.work import Item
from infoant.torrents.storage.reads import read_torrent
from infoant.torrents.storage.receipts import prune_receipts
from tests.support.catalogues import found, new_store, store
from tests.support.torrents import torrent, torrents, unknown_hash, v2_torrent

HITS = "SELECT hits, count(*) FROM torrent GROUP BY hits"


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("🎬 長江の 서울 𠮷 ﷽", None),
        ("""it's "100%" %s %(a)s :b ? \\ ; -- [x]""", None),
        ("nul\0 trailing space ", "nul trailing space "),
        ("长" * 2500, "长" * 2000),
        ("a" + "😀" * 1500, "a" + "😀" * 999),
    ],
    ids=["unicode", "quotes", "nul", "long", "long emoji"],
)
def test_text_and_sizes_come_back_the_same(catalogue, name, stored):
    made = torrent(name, [(name, 2**62), ("b", 5 * 2**30)], info={"private": 1})
    assert store(catalogue, [made]) == ["stored"]
    row = catalogue.read(lambda db: read_torrent(db, made.hash))
    assert row["raw_name"] == row["name"] == (stored or name)
    assert (row["total_size"], row["private"]) == (2**62 + 5 * 2**30, True)
    assert [(f["raw_path"], f["path"], f["size"]) for f in row["files"]] == [
        (stored or name, stored or name, 2**62),
        ("b", "b", 5 * 2**30),
    ]
    assert abs(datetime.now(UTC) - row["first_seen"].replace(tzinfo=UTC)) < timedelta(minutes=1)


def test_a_torrent_with_thousands_of_files(catalogue, db):
    assert store(catalogue, [torrent("big", [(f"{n}.jpg", n) for n in range(5000)])]) == ["stored"]
    assert db.rows("SELECT count(*), max(position), sum(size) FROM torrent_file") == [
        (5000, 4999, 12497500)
    ]


def test_overlapping_jobs_leave_one_row_each_and_the_right_hits(catalogue, db):
    everything, shuffle = torrents(120), random.Random(1)
    jobs = [shuffle.sample(everything, 80) for _ in range(12)]
    with ThreadPoolExecutor(6) as pool:
        outcomes = Counter(
            each for some in pool.map(lambda job: store(catalogue, job), jobs) for each in some
        )
    asked = Counter(each.hash for job in jobs for each in job)
    assert dict(db.rows("SELECT infohash, hits FROM torrent")) == asked
    assert outcomes == {"stored": len(asked), "known": 12 * 80 - len(asked)}
    assert db.rows("SELECT count(*) FROM torrent_file") == [(2 * len(asked),)]


def test_a_replay_gives_the_same_outcomes_and_counts_nothing_twice(catalogue, db):
    old, new = torrents(2)
    store(catalogue, [old])
    job_store, batch = new_store(catalogue), found([old, new])
    items = [*(each.item for each in batch), Item(0, 2, unknown_hash())]
    for results in (job_store.store(batch), job_store.store(batch), job_store.settle_known(items)):
        assert [each.outcome for each in results] == ["known", "stored"]
    assert dict(db.rows("SELECT infohash, hits FROM torrent")) == {old.hash: 2, new.hash: 1}


def test_two_workers_with_the_same_chunk_count_it_once(catalogue, db):
    made = torrents(50)
    store(catalogue, made)
    job_store, batch = new_store(catalogue), found(made)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job_store.store, [batch] * 4))
    assert db.rows(HITS) == [(2, 50)]


def test_a_v2_torrent_is_known_by_each_form_of_its_hash(catalogue, db):
    made = v2_torrent("n", [("a", 1)], hybrid=True)
    store(catalogue, [made])
    forms = [made.hash, made.hash_v2, made.hash_v2[:40], made.hash_v2[:40] + "0" * 24]
    job_store = new_store(catalogue)
    known = [
        bool(job_store.settle_known([Item(chunk, 0, each)])) for chunk, each in enumerate(forms)
    ]
    assert known == [True, True, True, False]
    assert db.rows(HITS) == [(2, 1)]


def refuse_files_of_size(db, size):
    if db.target.type == "sqlite":
        db.run(
            f"CREATE TRIGGER t BEFORE INSERT ON torrent_file WHEN new.size = {size} "
            "BEGIN SELECT RAISE(ABORT, 'picky'); END"
        )
    else:
        db.run(f"ALTER TABLE torrent_file ADD CONSTRAINT picky CHECK (size <> {size})")


def test_a_refused_file_fails_its_own_torrent_whole_and_no_other(catalogue, db):
    refuse_files_of_size(db, 666)
    batch = found([torrent("a"), torrent("b", [("ok", 1), ("not ok", 666)]), torrent("c")])
    results = new_store(catalogue).store(batch)
    assert [each.outcome for each in results] == ["stored", "database_error", "stored"]
    assert "picky" in results[1].reason
    assert db.rows("SELECT name FROM torrent ORDER BY name") == [("a",), ("c",)]
    assert db.rows("SELECT count(*) FROM torrent_file") == [(2,)]


def test_a_database_that_refuses_everything_ends_the_job(catalogue, db):
    db.run("DROP TABLE torrent_file")
    with pytest.raises(WriteRefused, match="torrent_file"):
        store(catalogue, torrents(60))


def test_a_deadlock_is_retried(catalogue, db):
    if db.target.type == "sqlite":
        pytest.skip("SQLite has one writer")
    made = torrents(2)
    store(catalogue, made)
    both_hold_one, tries = threading.Barrier(2), []

    def bump(order):
        def step(connection):
            tries.append(order)
            for each in order:
                row = tables.torrent.c.infohash == each.hash
                connection.execute(
                    sa.update(tables.torrent).where(row).values(hits=tables.torrent.c.hits + 1)
                )
                if tries.count(order) == 1 and each is order[0]:
                    both_hold_one.wait(20)

        catalogue.write(step)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(bump, [made, made[::-1]]))
    assert len(tries) == 3
    assert db.rows(HITS) == [(3, 2)]


def test_a_dropped_connection_is_retried(catalogue, db):
    if db.target.type == "sqlite":
        pytest.skip("SQLite has no connection to drop")
    who, kill = {
        "postgresql": ("SELECT pg_backend_pid()", "SELECT pg_terminate_backend({}, 5000)"),
        "mysql": ("SELECT connection_id()", "KILL {}"),
        "mssql": ("SELECT @@SPID", "KILL {}"),
    }[db.target.type]
    killed = []

    @sa.event.listens_for(catalogue.database.engine, "before_cursor_execute", named=True)
    def kill_once(conn, statement, **_):
        if statement.startswith("INSERT INTO torrent_file") and not killed:
            killed.append(conn.exec_driver_sql(who).scalar())
            db.run(kill.format(*killed))

    assert store(catalogue, torrents(3)) == ["stored"] * 3
    assert killed
    assert db.rows(HITS) == [(1, 3)]


def test_only_old_receipts_are_pruned(catalogue, db):
    store(catalogue, torrents(1))
    db.run(sa.update(tables.receipt).values(written_at=tables.utc_now() - timedelta(days=31)))
    store(catalogue, torrents(1))
    catalogue.write(prune_receipts)
    assert db.rows("SELECT count(*) FROM infoant_receipt") == [(1,)]

"""The ledger's rules, without processes."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from infoant.core.errors import InfoantError
from infoant.jobs.ledger import tables
from infoant.jobs.ledger.outcomes import status_of
from infoant.jobs.ledger.storage import open_ledger
from infoant.jobs.work import NewItem, Outcome, Result


def test_the_migrations_make_the_tables_that_the_code_expects(store):
    with store.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "ledger_version"})
        assert compare_metadata(context, tables.metadata) == []


def test_a_newer_ledger_is_refused(store, tmp_path):
    with store.database.write() as connection:
        connection.execute(sa.text("UPDATE ledger_version SET version_num = '9999'"))
    with pytest.raises(InfoantError, match="9999 is newer"):
        open_ledger(tmp_path / "ledger.sqlite3")


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [
        ("stored known skipped", 0),
        ("stored invalid", -2),
        ("crashed not_found", -1),
        ("timeout database_error parse_error", -3),
        ("database_error cancelled", -4),
    ],
)
def test_the_status_is_that_of_the_gravest_outcome(outcomes, status):
    assert status_of(dict.fromkeys(outcomes.split(), 1)) == status


def test_small_jobs_go_first_and_large_ones_oldest_first(store):
    ids = [store.accept(count, session_id) for session_id, count in enumerate([5000, 2000, 10])]
    assert [row.id for row in store.leases.waiting_jobs("lane", 9)] == [ids[2], ids[0], ids[1]]


def test_a_lane_is_waiting_only_while_it_has_a_chunk_to_claim(store):
    job_id = store.accept(3)
    assert store.leases.waiting_lanes(["other", "lane"]) == ["lane"]
    lease = store.claim(job_id)
    assert store.leases.waiting_lanes(["other", "lane"]) == []
    store.leases.release([lease])
    assert store.leases.waiting_lanes(["other", "lane"]) == ["lane"]


def test_a_lost_lease_can_neither_record_nor_be_renewed(store):
    job_id = store.accept(3)
    lost = store.claim(job_id)
    assert store.claim(job_id) is None
    store.expire_leases()
    current = store.claim(job_id)
    assert store.leases.renew([lost, current]) == [lost]
    store.record(lost, Outcome.NOT_FOUND)
    store.record(current, Outcome.STORED)
    assert store.reports.job(job_id).progress.counts == {"stored": 3}


def test_a_finished_jobs_counts_never_change(store):
    job_id = store.accept(300)
    store.record(store.claim(job_id), Outcome.STORED)
    late = store.claim(job_id)
    store.ledger.cut_short(job_id, Outcome.TIMEOUT, "too late")
    store.record(late, Outcome.STORED)
    store.ledger.cut_short(job_id, Outcome.CANCELLED, "never mind")
    report = store.reports.job(job_id)
    assert (report.status, report.progress.counts) == (-1, {"stored": 250, "timeout": 50})


def test_links_of_a_lost_chunk_do_not_enter_the_filter_and_repeats_cost_no_query(store):
    job_id = store.accept(1, caps={"torrents": 9})
    link = [NewItem("lane", "found", key=b"key")]
    lost = store.claim(job_id)
    store.expire_leases()
    current = store.claim(job_id)
    store.record(lost, Outcome.STORED, link)
    store.record(current, Outcome.STORED, link)
    assert store.reports.job(job_id).progress.total == 2

    statements, found = [], store.claim(job_id)
    sa.event.listen(
        store.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2])
    )
    store.record(found, Outcome.STORED, link)
    assert (store.reports.job(job_id).status, "admitted" in "".join(statements)) == (0, False)


def test_a_key_counts_as_taken_once_it_is_committed_and_only_in_its_own_job(store):
    first, second = (store.accept(1, session_id, caps={"torrents": 9}) for session_id in (1, 2))
    has_taken = store.recorder.frontier.has_taken
    assert not has_taken(first)(b"key")
    store.record(store.claim(first), Outcome.STORED, [NewItem("lane", "found", key=b"key")])
    assert (has_taken(first)(b"key"), has_taken(second)(b"key")) == (True, False)


def test_writes_that_wait_together_share_a_commit(store):
    commits, everyone_waits = [], threading.Barrier(9)
    sa.event.listen(store.database.engine, "commit", commits.append)

    def write(number):
        everyone_waits.wait()
        return store.database.group_commit(lambda _: number)

    with ThreadPoolExecutor(8) as pool:
        with store.database.write():
            answers = pool.map(write, range(8))
            everyone_waits.wait()
            time.sleep(0.3)
        assert list(answers) == list(range(8))
    assert len(commits) <= 3


def test_a_step_that_fails_leaves_the_others_in_its_commit_alone(store):
    with ThreadPoolExecutor(3) as pool:
        with store.database.write():
            answers = [
                pool.submit(store.database.group_commit, lambda _, n=n: 6 // n) for n in (1, 0, 2)
            ]
            time.sleep(0.2)
        assert [each.exception() is None and each.result() for each in answers] == [6, False, 3]


def test_pruning_takes_many_jobs_at_once_but_none_whose_callback_is_owed(store):
    for session_id, count in enumerate([1] * 30 + [1001] * 2):
        store.ledger.cut_short(store.accept(count, session_id), Outcome.CANCELLED, "")
    store.ledger.cut_short(store.accept(1, 99, "http://master"), Outcome.CANCELLED, "")
    left = []
    while store.ledger.prune(older_than=-1):
        left.append(len(store.reports.jobs(limit=99)))
    assert left == [3, 2, 1]


def test_an_item_with_a_key_is_sealed_once_and_comes_back_whole(store):
    item = NewItem("lane", "http://x/?passkey=hush", [1, ["http://x/?sig=hush"]])
    sealed = store.vault.seal_item(store.vault.seal_item(item))
    assert "hush" not in str(sealed)
    assert store.vault.unseal_item(sealed.text, sealed.payload) == (item.text, item.payload)


@pytest.mark.parametrize(("count", "order"), [(20, list), (600, sorted)])
def test_a_large_level_is_taken_in_the_order_of_its_sort_keys(store, count, order):
    keys = [f"{number * 7919 % 10_000:04}" for number in range(2 * count)]
    links = [NewItem("lane", key, [key], page=True, next_level=True, sort_key=key) for key in keys]
    job_id = store.accept(1)
    starts = [NewItem("lane", str(number), page=True) for number in range(101)]
    store.record(store.claim(job_id), Outcome.STORED, starts)
    for found in (links[:count], links[count:]):
        lease = store.claim(job_id)
        first, *others = lease.open_items.values()
        results = [Result(each, Outcome.STORED) for each in others]
        store.recorder.record(
            {lease.number: lease}, [*results, Result(first, Outcome.STORED, follow=found)]
        )
    leases = iter(lambda: store.claim(job_id), None)
    taken = [(item.text, item.payload) for lease in leases for item in lease.open_items.values()]
    assert taken == [(key, [key]) for key in order(keys)]


@pytest.mark.parametrize(("count", "order"), [(999, list), (1000, sorted)])
def test_a_large_group_that_comes_at_once_is_sorted_too(store, count, order):
    keys = [f"{number * 7919 % 10_000:04}" for number in range(count)]
    listed = [NewItem("lane", key, page=True, sort_key=key) for key in keys]
    job_id = store.accept(1)
    store.record(store.claim(job_id), Outcome.STORED, listed)
    leases = iter(lambda: store.claim(job_id), None)
    assert [item.text for lease in leases for item in lease.open_items.values()] == order(keys)

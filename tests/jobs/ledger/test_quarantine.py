import pytest

from infoant.jobs.ledger.quarantine import Quarantine


@pytest.fixture
def quarantine(store):
    return Quarantine(store.database)


def test_a_chunk_is_quarantined_at_its_second_lost_worker(store):
    job_id, seen = store.accept(3), []
    for _ in range(3):
        seen.append(store.claim(job_id).is_quarantined)
        store.expire_leases()
    assert seen == [False, False, True]


def test_only_items_under_way_at_a_crash_get_a_strike(store, quarantine):
    job_id = store.accept(4)
    lease = store.claim(job_id)
    for position in (0, 1, 2):
        assert quarantine.begin(lease, position, isolated=False)
    quarantine.end(lease, 1)
    store.expire_leases()
    assert store.claim(job_id).crash_counts == {0: 1, 2: 1}


def test_a_clean_stop_gives_no_strike(store, quarantine):
    job_id = store.accept(1)
    quarantine.begin(lease := store.claim(job_id), 0, isolated=False)
    store.leases.release([lease])
    assert store.claim(job_id).crash_counts == {}


def test_one_item_at_a_time_runs_isolated(store, quarantine):
    first, second = (store.claim(store.accept(1, session_id)) for session_id in (1, 2))
    assert quarantine.begin(first, 0, isolated=True)
    assert not quarantine.begin(second, 0, isolated=True)
    quarantine.end(first, 0)
    assert quarantine.begin(second, 0, isolated=True)


def test_a_dead_workers_isolated_item_blocks_no_other(store, quarantine):
    quarantine.begin(store.claim(store.accept(1)), 0, isolated=True)
    store.expire_leases()
    assert quarantine.begin(store.claim(store.accept(1, 2)), 0, isolated=True)


def test_a_lost_lease_begins_nothing(store, quarantine):
    job_id = store.accept(1)
    lost = store.claim(job_id)
    store.expire_leases()
    store.claim(job_id)
    assert not quarantine.begin(lost, 0, isolated=False)

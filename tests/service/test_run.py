"""The main job, from a zeep call to the callback, on the real server."""

import base64
import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from zeep.exceptions import Fault

from infoant import __version__
from tests.support import SAMPLES, free_port, needs_samples
from tests.support.torrents import torrent, torrents, unknown_hash, v2_torrent
from tests.support.web import hang, reply

FILES = "SELECT raw_path, size FROM torrent_file WHERE torrent_id = ? ORDER BY position"


def row_of(service, infohash, **options):
    [row] = service.rows("SELECT * FROM torrent WHERE infohash = ?", infohash, **options)
    return row


def test_version(service):
    assert service.soap.version() == __version__


def test_a_job_stores_its_torrents_and_calls_back(service):
    made = torrent("Альбом", [("cd 1/01.flac", 5 * 2**30), ("b.cue", 7)], info={"private": 1})
    callback = service.crawl(service.cache.add(made))

    assert uuid.UUID(callback.pop("jobId"))
    counts = {"total": 1, "stored": 1, "known": 0, "skipped": 0, "failed": 0, "notFound": 0}
    assert callback.items() >= (counts | {"status": 0, "message": "1 item: 1 stored"}).items()
    assert service.receiver.seen[-1].headers["SOAPAction"] == '"callback"'
    row = row_of(service, made.hash)
    expected = {"raw_name": "Альбом", "total_size": 5 * 2**30 + 7, "file_count": 2, "private": 1}
    assert row.items() >= (expected | {"hits": 1, "infohash_v2": None}).items()
    assert row["source"] == f"127.0.0.1:{service.cache.server_port}"
    age = datetime.now(UTC) - datetime.fromisoformat(row["first_seen"] + "Z")
    assert 0 <= age.total_seconds() < 60
    assert [each["raw_path"] for each in service.rows(FILES, row["id"])] == [
        "cd 1/01.flac",
        "b.cue",
    ]


@needs_samples
def test_every_sample_torrent_is_stored_with_its_values(service):
    samples = [json.loads(line) for line in (SAMPLES / "torrents.jsonl").read_text().splitlines()]
    for sample in samples:
        service.cache.files[sample["infohash"]] = (
            SAMPLES / "torrents" / sample["file"]
        ).read_bytes()
    callback = service.crawl([sample["infohash"] for sample in samples], dbname="samples")

    assert (callback["status"], callback["stored"]) == (
        0,
        len({each["infohash"] for each in samples}),
    )
    for sample in samples:
        row = row_of(service, sample["infohash"], dbname="samples")
        for column in ("infohash_v2", "raw_name", "total_size", "file_count", "private"):
            assert row[column] == sample[column], sample["file"]
        files = service.rows(FILES, row["id"], dbname="samples")
        assert [list(each.values()) for each in files] == sample["files"], sample["file"]


def test_a_known_hash_is_counted_and_not_fetched(service):
    [infohash] = service.cache.add(torrent())
    service.crawl([infohash])
    base32 = base64.b32encode(bytes.fromhex(infohash)).decode()
    callback = service.crawl([f"{infohash.upper()}\n {base32}", f"magnet:?xt=urn:btih:{infohash}"])

    assert (callback["status"], callback["total"], callback["known"]) == (0, 1, 1)
    row = row_of(service, infohash)
    assert (row["hits"], len(service.cache.asked(infohash))) == (2, 1)
    assert row["last_seen"] > row["first_seen"]


def test_a_hybrid_is_one_torrent_and_one_hit_under_all_its_hashes(service):
    made = v2_torrent("both", [("a", 1)], hybrid=True)
    service.cache.add(made)
    first = service.crawl([made.hash_v2, made.hash])
    assert (first["stored"], first["known"], row_of(service, made.hash)["hits"]) == (1, 1, 1)
    second = service.crawl([made.hash_v2[:40], made.hash])
    assert (second["known"], row_of(service, made.hash)["hits"]) == (2, 2)


def test_a_missing_torrent_gives_minus_one_and_is_tried_again_later(service):
    good, late = torrents(2)
    callback = service.crawl([*service.cache.add(good), late.hash, "junk"])
    assert [callback[each] for each in ("status", "stored", "failed", "notFound", "retryable")] == [
        -1,
        1,
        2,
        1,
        0,
    ]
    assert [(each["item"], each["outcome"]) for each in callback["failures"]] == [
        (late.hash, "not_found"),
        ("junk", "invalid"),
    ]
    assert "HTTP 404" in callback["message"]
    assert service.crawl(service.cache.add(late))["stored"] == 1


def test_an_unreadable_torrent_gives_minus_two(service):
    callback = service.crawl(service.cache.add(torrent(info={"length": -5})))
    assert callback["status"] == -2
    assert (
        callback["failures"][0].items()
        >= {"outcome": "parse_error", "reason": "length is negative"}.items()
    )


def test_only_the_first_thousand_failures_are_listed(service):
    callback = service.crawl([f"bad-{n}" for n in range(1200)])
    assert (callback["status"], callback["failed"]) == (-2, 1200)
    assert [each["item"] for each in callback["failures"]] == [f"bad-{n}" for n in range(1000)]


def test_the_deadline_ends_a_job_and_a_slow_item_holds_back_no_other(service):
    slow, *quick = service.cache.add(*torrents(20))
    service.cache.script[slow] = [hang]
    began = time.time()
    callback = service.crawl([slow, *quick], timeout=3)
    assert 3 <= time.time() - began < 5.5
    assert (callback["status"], callback["stored"], callback["retryable"]) == (-1, 19, 1)
    assert callback["failures"][0]["outcome"] == "timeout"


def test_many_masters_at_once_with_the_same_hashes(service):
    batch = service.cache.add(*torrents(300))
    service.soap.version()
    with ThreadPoolExecutor(12) as pool:
        callbacks = list(pool.map(lambda _: service.crawl(batch, dbname="shared"), range(12)))
    assert {each["status"] for each in callbacks} == {0}
    assert sum(each["stored"] for each in callbacks) == 300
    rows = service.rows("SELECT hits, count(*) AS n FROM torrent GROUP BY hits", dbname="shared")
    assert rows == [{"hits": 12, "n": 300}]


def test_an_unreachable_database_gives_minus_two_and_no_job(service):
    request = service.request([unknown_hash()], dbip="127.0.0.1", dbport=free_port(), dbuser="sa")
    assert service.soap.run(**request) == -2
    with pytest.raises(Fault, match="no job"):
        service.soap.status(request["sessionId"])


def test_a_catalogue_that_was_deleted_is_made_again(service):
    batch = service.cache.add(torrent())
    for _ in range(4):
        assert service.crawl(batch, dbname="doomed")["stored"] == 1
        assert len(service.rows("SELECT id FROM torrent", dbname="doomed")) == 1
        for file in service.folder.glob("data/catalogues/doomed.*"):
            file.unlink()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"infohashes": []}, "infohashes"),
        ({"infohashes": [" "]}, "infohashes"),
        ({"timeout": -1}, "timeout"),
        ({"dbname": "../outside"}, "dbname"),
        ({"dbname": "a?mode=memory"}, "dbname"),
        ({"dbname": ""}, "dbname"),
        ({"dbuser": "sa"}, "dbip"),
        ({"dbType": "mysql"}, "dbip"),
        ({"dbip": "/var/run/postgresql", "dbType": "postgresql"}, "dbip"),
        ({"dbip": "127.0.0.1,127.0.0.2", "dbType": "postgresql"}, "dbip"),
        ({"dbip": "127.0.0.1", "dbType": "sqlite"}, "dbType"),
        ({"dbip": "127.0.0.1", "dbport": 70000}, "dbport"),
        ({"callbackAddr": "ftp://127.0.0.1/"}, "callbackAddr"),
        ({"callbackAddr": "127.0.0.1:80/x"}, "callbackAddr"),
        ({"callbackAddr": "http://127.0.0.1:port/"}, "callbackAddr"),
    ],
)
def test_a_bad_request_is_a_client_fault_that_names_the_parameter(service, change, named):
    with pytest.raises(Fault, match=f"^{named}: ") as caught:
        service.soap.run(**service.request([unknown_hash()]) | change)
    assert caught.value.code.endswith(":Client")


def test_the_callback_address_loses_wsdl_and_sends_its_credentials(service):
    address = service.receiver.url.replace("//", "//me:s3cr%2Ft@") + "/with/login?WSDL"
    service.crawl(["x"], callbackAddr=address)
    [seen] = [each for each in service.receiver.seen if each.path.startswith("/with/login")]
    assert seen.path == "/with/login"
    assert base64.b64decode(seen.headers["Authorization"][6:]) == b"me:s3cr/t"
    assert "s3cr" not in service.log


def test_a_strict_receiver_gets_only_the_2010_fields(serve):
    assert serve(callback_detail="false").crawl(["x"], sessionId=5) == {
        "sessionId": 5,
        "status": -2,
    }


def test_the_connection_limit_holds_across_workers(serve, cache):
    lock, busy, peak = threading.Lock(), [], []

    def answer(handler):
        with lock:
            busy.append(1)
            peak.append(len(busy))
        time.sleep(0.01)
        busy.pop()
        reply(404)(handler)

    cache.always = answer
    service = serve(host_connections=3)
    assert service.crawl([unknown_hash() for _ in range(760)])["notFound"] == 760
    assert max(peak) == 3
    assert (
        len({line.split()[3] for line in service.log.splitlines() if "fetch.started" in line}) == 2
    )
    assert len({each.client for each in cache.seen}) <= 6


def test_the_rate_limit_holds_across_workers_and_is_not_fetch_time(serve, cache):
    service, began = serve(host_rate=60, fetch_timeout=2, retries=0), time.time()
    sessions = [service.submit([unknown_hash() for _ in range(30)]) for _ in range(8)]
    assert [service.receiver.wait(each)["notFound"] for each in sessions] == [30] * 8
    assert cache.seen[-1].at - began >= 3.9


def test_a_small_job_does_not_wait_for_a_large_one(serve, cache):
    service = serve(host_rate=50)
    large = service.submit([unknown_hash() for _ in range(5000)])
    assert service.crawl(cache.add(*torrents(10)))["stored"] == 10
    assert service.soap.status(large).failed < 400


def test_a_private_cache_may_have_an_international_name(serve, cache):
    service = serve(caches=cache.template.replace("127.0.0.1", "bücher.localhost"))
    assert service.crawl(cache.add(torrent()))["stored"] == 1
    assert cache.seen[0].headers["Host"].startswith("xn--bcher-kva.localhost:")

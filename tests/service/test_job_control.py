import json
import subprocess
import time

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families
from zeep.exceptions import Fault

from tests.support import wait_for
from tests.support.service import INFOANT, environment
from tests.support.torrents import torrent, torrents, unknown_hash
from tests.support.web import hang, reply

pytestmark = pytest.mark.both_modes


def stuck(cache):
    infohash = unknown_hash()
    cache.script[infohash] = [hang] * 9
    return infohash


def test_status_and_results_follow_a_job_to_its_cancellation(service):
    soap, waiting = service.soap, stuck(service.cache)
    batch = [*service.cache.add(*torrents(300)), "junk", waiting]
    session_id = service.submit(batch)
    status = wait_for(lambda: (now := soap.status(session_id)).stored + now.failed == 301 and now)
    assert (status.state, status.status, status.callbackState) == ("running", None, "waiting")
    assert (status.database, status.failures[0].item) == (str(service.database), "junk")
    assert session_id in [each.sessionId for each in soap.jobs("running")]
    assert [each.item for each in soap.results(session_id, "pending")] == [waiting]

    assert soap.cancel(session_id) == 0
    callback = service.receiver.wait(session_id)
    assert (callback["status"], callback["stored"], callback["failed"]) == (-4, 300, 2)
    assert soap.cancel(session_id) == 0
    status = wait_for(lambda: (now := soap.status(session_id)).callbackState == "delivered" and now)
    assert (status.state, status.status, status.jobId) == ("finished", -4, callback["jobId"])
    assert [each.item for each in soap.results(session_id, "", 240, 20)] == batch[240:260]
    assert [each.outcome for each in soap.results(session_id, "failed")] == ["invalid", "cancelled"]
    assert [each.item for each in soap.results(session_id, "STORED", 299)] == [batch[299]]
    assert not soap.results(session_id, "known")
    with pytest.raises(Fault, match=r"^outcome: "):
        soap.results(session_id, "lost")


@pytest.mark.parametrize(
    ("operation", "arguments", "named"),
    [
        ("status", [-5], "sessionId"),
        ("cancel", [-5], "sessionId"),
        ("jobs", ["sleeping"], "state"),
        ("jobs", ["", -1], "offset"),
        ("jobs", ["", 0, 1001], "limit"),
    ],
)
def test_job_operations_name_a_bad_parameter(service, operation, arguments, named):
    with pytest.raises(Fault, match=f"^{named}: "):
        service.soap[operation](*arguments)


def test_an_unfinished_job_takes_the_same_request_again_and_no_other(service):
    request = service.request([stuck(service.cache), "junk"])
    assert [service.soap.run(**request) for _ in range(3)] == [0, 0, 0]
    with pytest.raises(Fault, match=r"^sessionId: .* different request"):
        service.soap.run(**request | {"timeout": 99})
    assert len(service.ledger("SELECT id FROM job WHERE session_id = ?", request["sessionId"])) == 1
    service.soap.cancel(request["sessionId"])


def test_after_success_the_same_request_repeats_only_the_callback(service):
    [infohash] = service.cache.add(torrent())
    session_id = (first := service.crawl([infohash]))["sessionId"]
    service.submit([infohash], sessionId=session_id)
    assert service.receiver.wait(session_id, nth=2) == first
    assert service.rows("SELECT hits FROM torrent WHERE infohash = ?", infohash) == [{"hits": 1}]

    service.ledger("UPDATE job SET finished_at = finished_at - 601 WHERE uuid = ?", first["jobId"])
    service.submit([infohash], sessionId=session_id)
    later = service.receiver.wait(session_id, nth=3)
    assert (later["known"], later["jobId"] != first["jobId"]) == (1, True)


def test_after_failure_the_same_request_is_a_new_job(service):
    made = torrent()
    session_id = service.crawl([made.hash])["sessionId"]
    service.submit(service.cache.add(made), sessionId=session_id)
    assert service.receiver.wait(session_id, nth=2)["stored"] == 1


def test_a_full_queue_is_busy_and_crawl_waits_for_room(serve, cache, tmp_path):
    service = serve(max_queue=3)
    blocker = service.submit([stuck(cache), stuck(cache)])
    with pytest.raises(Fault) as caught:
        service.submit(["a", "b"])
    assert caught.value.code.endswith(":Server.Busy")

    command = [*INFOANT, "crawl", *cache.add(*torrents(2)), "--server", service.url]
    command += ["--db", service.db.option] if service.database.host else []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(tmp_path), **pipes) as crawl:
        assert "busy" in crawl.stderr.readline()
        assert "cancelled by the operator" in service.command("jobs", blocker, "--cancel").stdout
        assert "2 stored" in crawl.communicate(timeout=30)[0]
    assert service.receiver.wait(blocker)["status"] == -4
    listed = json.loads(service.command("jobs", "--json").stdout)
    assert [each["status"] for each in listed] == [0, -4]
    assert f"{blocker} " in service.command("jobs", "--state", "finished").stdout


def test_old_jobs_are_pruned_unless_their_callback_is_pending_and_metrics_stay(serve, cache, web):
    service = serve(keep_jobs_days=1e-5)
    owed = service.submit(["junk"], callbackAddr=web(reply(500)).url)
    time.sleep(0.3)
    service.crawl(cache.add(*torrents(600)))
    wait_for(lambda: [each.sessionId for each in service.soap.jobs()] == [owed])
    assert service.ledger("SELECT count(*) AS n FROM chunk") == [{"n": 1}]

    for _ in range(6):  # whichever worker answers
        families = text_string_to_metric_families(requests.get(f"{service.base}/metrics").text)
        figures = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
        assert figures["infoant_items_total", "stored"] == 600
        assert figures["infoant_jobs_total", "0"] == figures["infoant_jobs_total", "-2"] == 1
        assert (figures["infoant_pending_callbacks",], figures["infoant_queue_items",]) == (1, 0)

"""Metadata from peers, and harvesting, on a private DHT of real libtorrent nodes."""

import json
import os
import signal
import subprocess
import time

import pytest

from infoant.core.settings import Settings
from infoant.torrents.dht.node import Node
from tests.support import free_port, wait_for
from tests.support.dht import PrivateDht
from tests.support.geoip import geoip_file
from tests.support.service import INFOANT, environment, infoant
from tests.support.torrents import torrent, unknown_hash
from tests.support.web import reply


@pytest.fixture
def dht(tmp_path_factory):
    with PrivateDht(tmp_path_factory.mktemp("dht")) as dht:
        dht.settings = {"dht": "true", "dht_bootstrap": dht.bootstrap}
        yield dht


def node_pids(service):
    return [
        int(line.split()[3].strip("[]"))
        for line in service.log.splitlines()
        if "dht.joined" in line
    ]


def test_all_of_200_seeded_torrents_are_stored_without_a_cache_or_any_content(serve, dht):
    seeded = dht.seed(200)
    service = serve(**dht.settings, caches="", dht_listen=f"127.0.0.1:{free_port()}")
    # Every way of naming them: SHA-1, SHA-256, and SHA-256 cut short.
    asked = [
        (each.infohash_v2 if n % 2 else None) or each.infohash for n, each in enumerate(seeded)
    ]
    callback = service.crawl(asked)

    assert (callback["status"], callback["total"], callback["stored"]) == (0, 200, 200)
    rows = service.rows(
        "SELECT name, infohash, infohash_v2, source, category, total_size, hits FROM torrent"
    )
    assert {tuple(row.values()) for row in rows} == {
        (each.name, each.infohash, each.infohash_v2, "peers", "movie", 1000, 1) for each in seeded
    }
    assert dht.content_uploaded() == 0
    assert not [
        path for path in service.folder.rglob("*") if path.suffix in (".mkv", ".srt", ".parts")
    ]
    assert len(node_pids(service)) == 1
    assert not service.events("service.error")


def test_hybrids_asked_for_by_both_hashes_are_all_found(serve, dht):
    seeded = dht.seed(60, ["hybrid"])
    asked = sorted(name[:40] for each in seeded for name in (each.infohash, each.infohash_v2))
    callback = serve(**dht.settings, caches="", workers=1).crawl(asked)
    assert (callback["status"], callback["stored"], callback["known"]) == (0, 60, 60)


def test_misses_blocks_deadlines_and_cache_hits_beside_slow_lookups(serve, dht, cache):
    hybrid, blocked, faulty = dht.seed(3, ["hybrid"])
    service = serve(**dht.settings, dht_timeout=6, retries=0)
    slow = service.submit([unknown_hash() for _ in range(300)])
    hurried = service.submit([unknown_hash()], timeout=1)
    assert service.crawl(cache.add(torrent()))["stored"] == 1
    assert service.receiver.wait(hurried)["failures"][0]["outcome"] == "timeout"
    assert not service.receiver.callbacks(slow)

    cache.script[faulty.infohash] = [reply(500)]
    callback = service.crawl([hybrid.infohash, hybrid.infohash_v2, faulty.infohash, "0" * 40])
    assert (callback["total"], callback["stored"], callback["known"], callback["notFound"]) == (
        4,
        2,
        1,
        1,
    )
    assert service.rows("SELECT DISTINCT hits FROM torrent") == [{"hits": 1}]

    callback = service.receiver.wait(slow)
    assert (callback["status"], callback["total"], callback["notFound"]) == (-1, 300, 300)
    assert callback["failures"][0]["reason"].endswith("HTTP 404; peers: no peer gave it within 6 s")
    assert len(service.soap.results(slow)) == 300

    service.command("block", "--yes", never := unknown_hash(), blocked.infohash)
    assert service.crawl([never, blocked.infohash])["skipped"] == 2
    assert not dht.was_looked_up(never)


def test_cancel_frees_the_places_and_another_worker_takes_over_the_node(serve, dht):
    port = free_port()
    service = serve(**dht.settings, caches="", dht_lookups=2, dht_listen=f"127.0.0.1:{port}")
    hopeless = [unknown_hash() for _ in range(5)]
    doomed = service.submit(hopeless)
    wait_for(lambda: dht.was_looked_up(hopeless[0]))
    waiting = service.submit([each.infohash for each in dht.seed(6)])
    os.kill(node_pids(service)[0], signal.SIGKILL)
    wait_for(lambda: len(node_pids(service)) == 2)
    service.soap.cancel(doomed)

    assert service.receiver.wait(doomed)["status"] == -4
    assert service.receiver.wait(waiting, seconds=25)["stored"] == 6
    assert all(f"port={port}" in line for _, line in service.events("dht.joined"))


def test_the_routing_table_outlives_a_restart(serve, dht):
    first, second = dht.seed(2)
    service = serve(**dht.settings, caches="", workers=1)
    assert service.crawl([first.infohash])["stored"] == 1
    time.sleep(2.5)  # for the node's count of its neighbours
    service.process.send_signal(signal.SIGTERM)
    service.process.wait(15)
    del dht.nodes[0]  # the only router
    service.start()
    assert service.crawl([second.infohash])["stored"] == 1


def test_with_the_dht_off_a_miss_names_the_setting_and_waiting_lookups_end(serve):
    service = serve(dht="true", dht_bootstrap=f"127.0.0.1:{free_port()}", dht_timeout=3, workers=1)
    unanswered = service.crawl([unknown_hash()])["failures"][0]
    assert (unanswered["outcome"], "no DHT node answers" in unanswered["reason"]) == (
        "network_error",
        True,
    )

    session_id = service.submit([unknown_hash()])
    wait_for(lambda: any("dht:" in line for _, line in service.events("fetch.started", session_id)))
    service.kill()
    service.settings["dht"] = "false"
    service.start()
    for callback in (service.receiver.wait(session_id), service.crawl([unknown_hash()])):
        assert (callback["notFound"], "INFOANT_DHT is off" in callback["message"]) == (1, True)


def test_a_private_dht_contacts_nothing_else(tmp_path):
    node = Node(
        Settings(dht_bootstrap=f"localhost:{free_port()}", dht_listen="127.0.0.1:0"),
        tmp_path,
        "test",
    )
    allowed = [
        not node.session.get_ip_filter().access(each)
        for each in ("127.0.0.9", "10.0.0.1", "93.184.216.34", "2606:2800::1")
    ]
    settings = node.session.get_settings()
    node.close()
    assert allowed == [True, False, False, False]
    assert not any(
        settings[each]
        for each in ("enable_lsd", "enable_upnp", "enable_natpmp", "webtorrent_stun_server")
    )


def test_harvest_finds_announced_hashes_and_they_reach_the_catalogue(serve, dht):
    seeded = {each.infohash for each in dht.seed(15, ["v1"])}
    service = serve(**dht.settings, caches="")
    result = service.command(
        "harvest", "--server", service.url, "--limit", 15, "--duration", 60, "--json"
    )
    assert json.loads(result.stdout)["new"] == 15, result.stderr
    wait_for(
        lambda: {row["infohash"] for row in service.rows("SELECT infohash FROM torrent")} == seeded
    )
    assert service.rows("SELECT DISTINCT hits FROM torrent") == [{"hits": 1}]


def test_a_watch_harvests_the_dht_but_not_the_services_own_lookups(serve, dht, tmp_path):
    seeded, own = {each.infohash for each in dht.seed(3, ["v1"])}, unknown_hash()
    watch = json.dumps([{"name": "dht", "dht": True}])
    service = serve(**dht.settings, dht_timeout=3, watch=watch, geoip=geoip_file(tmp_path))
    assert service.crawl([own])["notFound"] == 1
    assert dht.was_looked_up(own)
    assert not dht.was_announced(own)

    def announce_until_counted():
        for _, line in service.events("dht.joined"):
            dht.seeder.add_dht_node(("127.0.0.1", int(line.split("port=")[1].split()[0])))
        for handle in dht.handles:
            handle.force_dht_announce()
        time.sleep(0.3)
        return service.rows("SELECT country, category FROM demand WHERE total = 3")

    assert wait_for(announce_until_counted, 60) == [{"country": "AQ", "category": "movie"}]
    assert {row["infohash"] for row in service.rows("SELECT infohash FROM torrent")} == seeded


def test_harvest_alone_fills_a_catalogue(dht, tmp_path):
    dht.seed(4, ["v1"])
    result = infoant(
        tmp_path,
        "harvest",
        "--limit",
        4,
        "--duration",
        60,
        timers={"harvest_batch": 0.5},
        **dht.settings,
    )
    assert "4 new hashes" in result.stdout
    assert "4 stored" in result.stdout


def test_harvest_hears_announces_and_writes_each_hash_once(dht, tmp_path):
    port, output = free_port(), tmp_path / "hashes.txt"
    env = environment(tmp_path, **dht.settings, dht_listen=f"127.0.0.1:{port}")
    seeded = {each.infohash for each in dht.seed(5, ["v1"])}

    def announce_until_heard():
        dht.seeder.add_dht_node(("127.0.0.1", port))
        for handle in dht.handles:
            handle.force_dht_announce()
        time.sleep(0.3)
        return output.exists() and len(output.read_text().split()) >= 5

    command = [*INFOANT, "harvest", "--rate=0", "--output", output, "--json"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as harvest:
        try:
            wait_for(announce_until_heard)
        finally:
            harvest.send_signal(signal.SIGINT)
        counts = json.loads(harvest.communicate(timeout=15)[0])
    assert sorted(output.read_text().split()) == sorted(seeded)
    assert (harvest.returncode, counts["sampled"]) == (0, 0)
    assert counts["announced"] > counts["new"] == 5


def test_harvest_stays_off_until_the_operator_turns_the_dht_on(tmp_path):
    result = infoant(tmp_path, "harvest", "--output", "-")
    assert (result.returncode, "INFOANT_DHT: is off" in result.stderr) == (2, True)

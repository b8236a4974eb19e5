"""Slow clients, locked databases and huge jobs, beside a small job that is healthy."""

import socket
from unittest import mock

import pytest
import requests

from tests.support import wait_for
from tests.support.service import INFOANT, Service, envelope, sqlite_locked
from tests.support.torrents import torrent, torrents

HEAD = b"POST /soap HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: text/xml\r\nContent-Length: 99\r\n"


def test_jobs_that_wait_for_a_locked_catalogue_leave_room(serve, cache):
    service = serve(workers=1, db_patience=600)
    [known] = cache.add(torrent())
    service.crawl([known], dbname="locked")
    with sqlite_locked(service.folder / "data/catalogues/locked.sqlite3"):
        waiting = [service.submit([known], dbname="locked") for _ in range(110)]
        assert service.crawl(cache.add(torrent()))["stored"] == 1
        assert len(service.soap.jobs("finished")) == 2
    assert {service.receiver.wait(each)["known"] for each in waiting} == {1}


def test_silent_clients_hold_up_no_one_and_are_timed_out(serve, stack):
    service = serve(workers=1)
    [worker], clients = service.workers(), []
    for beginning, count in ((b"", 300), (HEAD, 70), (HEAD + b"\r\n<s:Env", 70)):
        for _ in range(count):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", service.port), 60))
            client.sendall(beginning)
            clients.append(client)
    assert service.crawl(["junk"])["status"] == -2
    assert not service.events("client.timed_out")  # it did not wait for that
    for client in clients:
        while client.recv(4096):
            pass
    wait_for(lambda: len(service.events("client.timed_out")) == len(clients))
    assert service.workers() == [worker]


def test_a_full_worker_cuts_off_clients_that_stop_in_their_bodies(stack, tmp_path, receiver):
    service = Service(tmp_path, receiver, workers=1)
    service.forked = False
    with mock.patch("tests.support.service.INFOANT", ["prlimit", "--nofile=256", *INFOANT]):
        stack.enter_context(service)
    for _ in range(100):
        client = stack.enter_context(socket.create_connection(("127.0.0.1", service.port), 60))
        client.sendall(HEAD + b"\r\n<s:Env")
    assert service.crawl(["junk"])["status"] == -2
    assert "halfway" not in service.log  # it did not wait for them to time out


@pytest.mark.parametrize(("setting", "header"), [({}, "close"), ({"keep_alive": 60}, "keep-alive")])
def test_a_connection_is_kept_open_only_if_that_is_asked_for(serve, setting, header):
    service = serve(workers=1, **setting)
    with requests.Session() as session:
        reply = session.post(service.url, envelope("version"), headers={"Content-Type": "text/xml"})
    assert reply.headers["Connection"] == header


def test_masters_share_a_cache_equally_and_then_their_jobs_do(serve, cache):
    service = serve(workers=1, host_rate=200, tokens="big:a,other:b")
    batches = [[f"{job:02x}{n:038x}" for n in range(1001)] for job in range(7)]
    big, other = service.client(("big", "a")), service.client(("other", "b"))
    for master, batch in zip([big] * 6 + [other], batches, strict=True):
        assert master.run(**service.request(batch)) == 0
    wait_for(lambda: cache.asked(batches[-1][0]))
    start = len(cache.seen)
    wait_for(lambda: len(cache.seen) > start + 240)
    jobs = [int(each.path[1:3], 16) for each in cache.seen[start : start + 240]]
    assert [jobs.count(n) for n in range(7)] == pytest.approx([20] * 6 + [120], rel=0.3)

    assert big.run(**(small := service.request(cache.add(*torrents(5))))) == 0
    assert service.receiver.wait(small["sessionId"])["stored"] == 5
    assert len(big.jobs("finished")) == 1

import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import wait

import pytest

from infoant.core.timers import timers
from infoant.net.file_gate import FileGates
from tests.support import PROJECT, wait_for
from tests.support.fetching import new_job
from tests.support.web import Server, hang, reply

HOLDER = """
import pathlib, sys, time
from infoant.net.file_gate import FileGates
gate = FileGates(pathlib.Path(sys.argv[1]), 1)("host")
print(gate.try_enter(float(sys.argv[2])), flush=True)
while True:
    time.sleep(0.05)
    gate.tend()
    if "busy" in sys.argv:
        gate.leave()
        while gate.try_enter(0) is None:
            time.sleep(0.01)
"""


@pytest.fixture
def holder(tmp_path, stack):
    """Starts another process, which has taken the host's only connection."""

    def start(gap=0, *options):
        command = [sys.executable, "-c", HOLDER, tmp_path, str(gap), *options]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        assert float(process.stdout.readline()) == 0
        return process

    return start


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_killed_or_frozen_process_loses_its_permit(tmp_path, holder, blow):
    process, gates = holder(), FileGates(tmp_path, 1)
    gate = gates("host")
    assert gate.try_enter(0) is None
    assert gates("another host").try_enter(0) == 0
    process.send_signal(blow)
    wait_for(lambda: gate.try_enter(0) == 0, timers.lease + 1)


def test_a_running_process_keeps_its_permit(tmp_path, holder):
    holder()
    gate, until = FileGates(tmp_path, 1)("host"), time.monotonic() + 3.5
    while time.monotonic() < until:
        assert gate.try_enter(0) is None
        time.sleep(0.05)


def test_a_busy_process_lets_another_in(tmp_path, holder):
    holder(0, "busy")
    gate = FileGates(tmp_path, 1)("host")
    wait_for(lambda: gate.try_enter(0) == 0)


def test_a_turn_comes_after_another_processes_turn(tmp_path, holder):
    began = time.monotonic()
    holder(100)
    seconds = FileGates(tmp_path, 2)("host").try_enter(100)
    assert 100 <= time.monotonic() - began + seconds < 230


def test_the_folder_has_two_files_however_many_hosts_there_were(tmp_path):
    gates = FileGates(tmp_path, 8)
    assert [gates(f"host {n}").try_enter(1) for n in range(200)] == [0] * 200
    assert {each.name: each.stat().st_size for each in tmp_path.iterdir()} == {
        "connections": 0,
        "turns": 0,
    }


def test_waiting_jobs_take_turns_and_hold_no_thread(client, web):
    go = threading.Event()
    server, fetching = web(lambda handler: go.wait(30) and handler.reply()), client(connections=1)
    threads, small = threading.active_count(), new_job()
    answers = [fetching.start(f"{server.url}/large")[0] for _ in range(50)]
    answers.append(fetching.start(f"{server.url}/small", small)[0])
    wait_for(lambda: server.seen)
    assert threading.active_count() <= threads + 1  # the server's
    go.set()
    wait(answers)
    assert [each.path for each in server.seen].index("/small") <= 2


def test_a_crawl_delay_slows_only_the_requests_that_have_it(client, web):
    server, fetching = web(reply()), client()
    delayed = [fetching.start(f"{server.url}/crawl", crawl_delay=100)[0] for _ in range(3)]
    for _ in range(3):
        fetching.get(f"{server.url}/other", new_job())
    assert delayed[0].result(30).status == 200
    assert [each.done() for each in delayed[1:]] == [False, False]


def test_an_answer_is_given_while_other_requests_hang_or_wait(client, web):
    silent, fetching = web(hang), client(connections=1)
    stuck = [fetching.start(silent.url)[0] for _ in range(2)]
    wait_for(lambda: silent.seen)
    assert fetching.start(web(reply()).url)[0].result(10).status == 200
    assert not any(each.done() for each in stuck)


def test_requests_keep_to_the_rate(client, web):
    server, fetching = web(reply()), client(rate=20)
    began = time.time()
    wait([fetching.start(server.url)[0] for _ in range(10)])
    assert all(each.at - began >= number * 0.0499 for number, each in enumerate(server.seen))


def test_a_lane_has_no_more_transfers_than_its_cap(client, web):
    servers, fetching = [web(hang), web(hang)], client(per_lane=5)
    for server in servers * 8:
        fetching.start(server.url)
    wait_for(lambda: sum(len(each.seen) for each in servers) == 5)
    time.sleep(0.2)
    assert sum(len(each.seen) for each in servers) == 5


def test_many_silent_hosts_leave_room_for_a_healthy_one(client, web):
    servers, fetching = [web(hang) for _ in range(6)], client(per_lane=32)
    for server in servers * 8:
        fetching.start(server.url)
    wait_for(lambda: sum(len(each.seen) for each in servers) >= 24)
    assert fetching.start(web(reply()).url, new_job())[0].result(10).status == 200


def test_large_replies_are_fetched_no_faster_than_they_are_read(client, web):
    server, fetching = web(reply(200, bytes(9 * 2**20))), client(connections=1)
    started = [fetching.start(server.url) for _ in range(3)]
    started[1][0].result(10)
    time.sleep(0.3)
    assert len(server.seen) == 2
    next(started[0][1], None)
    assert started[2][0].result(10).status == 200


def test_a_thousand_requests_to_many_hosts_fit_in_few_open_files(tmp_path, stack):
    script = """
import pathlib, resource, sys
from infoant.core.system import raise_open_file_limit
from tests.support.fetching import Client
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 128))
raise_open_file_limit()
client = Client(pathlib.Path(sys.argv[1]))
answers = [client.start(url)[0] for url in sys.argv[2:] * 40]
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
print(sum(each.result().status == 200 for each in answers))
"""
    urls = [stack.enter_context(Server(reply())).url for _ in range(25)]
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path, *urls], cwd=PROJECT)
    assert output.split() == [b"128", b"1000"]


def test_a_crawl_delay_holds_after_the_host_has_stalled(client, web):
    go = threading.Event()
    server = web(lambda handler: go.wait(30) and handler.reply(200))
    fetching = client(connections=1)
    responses = [fetching.start(server.url, crawl_delay=0.2)[0] for _ in range(4)]
    time.sleep(1)
    went_at = time.time()
    go.set()
    assert [each.result(30).status for each in responses] == [200] * 4
    assert server.seen[3].at - went_at > 0.39

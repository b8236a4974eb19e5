"""Many masters, overlapping jobs, a faulty cache and random kills: is anything lost or doubled?"""

import contextlib
import os
import random
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks import print_table, resident_mb
from infoant.soap.client import ServiceUnavailable, SoapClient
from tests.support.service import Service
from tests.support.torrents import torrents
from tests.support.web import Cache, Receiver, cut_short, reply, reset

MASTERS, JOBS_EACH, JOB_SIZE, DISTINCT = 50, 10, 400, 100_000
JOBS = MASTERS * JOBS_EACH
FAULT_RATE, KILLS = 0.1, 20
# The kills come before this share of the jobs has ended, so that the rest shows workers' growth.
KILLING_PHASE = 0.5
LEVEL = 1.15


class FaultyCache(Cache):
    faults = 0

    def answer(self, handler) -> None:
        if random.random() < FAULT_RATE:
            self.faults += 1
            random.choice([reply(500), reply(503), reset, cut_short])(handler)
        else:
            super().answer(handler)


class Master:
    """Sends a job, again if it gets no answer, and waits for its callback before the next."""

    def __init__(self, service: Service, batches: dict[int, list[str]]) -> None:
        self.service, self.batches = service, batches

    def __call__(self, number: int) -> None:
        client = SoapClient(self.service.url)
        for session_id in range(number, JOBS, MASTERS):
            request = self.service.request(self.batches[session_id], sessionId=session_id)
            while True:
                with contextlib.suppress(ServiceUnavailable):
                    if client.code("run", **request) == 0:
                        break
                time.sleep(0.5)
            while not self.service.receiver.callbacks(session_id):
                time.sleep(0.25)


def jobs_ended(receiver: Receiver) -> int:
    return len({each["sessionId"] for each in receiver.acknowledged})


def kill_at_random(service: Service, kills: Counter[str]) -> None:
    for moment in sorted(random.uniform(0, KILLING_PHASE * JOBS) for _ in range(KILLS)):
        while jobs_ended(service.receiver) < moment:
            time.sleep(0.1)
        time.sleep(random.uniform(0.1, 1))
        if random.random() < 0.25:
            service.kill()
            service.start()
            kills["service"] += 1
        else:
            while not (workers := service.workers()):
                time.sleep(0.05)
            os.kill(random.choice(workers), signal.SIGKILL)
            kills["worker"] += 1


def main() -> int:
    random.seed(2010)
    with tempfile.TemporaryDirectory() as folder, FaultyCache() as cache, Receiver() as receiver:
        everything = cache.add(*torrents(DISTINCT))
        batches = {each: random.sample(everything, JOB_SIZE) for each in range(JOBS)}
        with Service(folder, receiver, caches=cache.template, retries=8) as service:
            began, kills, memory = time.monotonic(), Counter[str](), []
            killer = threading.Thread(target=kill_at_random, args=(service, kills))
            killer.start()
            with ThreadPoolExecutor(MASTERS) as pool:
                masters = pool.map(Master(service, batches), range(MASTERS))
                killer.join()
                while jobs_ended(receiver) < JOBS:
                    time.sleep(1)
                    memory.append(max(map(resident_mb, service.workers())))
                list(masters)
            seconds = time.monotonic() - began
            hits = {row["infohash"]: row["hits"] for row in service.rows("SELECT * FROM torrent")}
            [files] = service.rows("SELECT count(*) AS n FROM torrent_file")

    asked = Counter(each for batch in batches.values() for each in batch)
    callbacks = list({each["jobId"]: each for each in receiver.acknowledged}.values())
    third = len(memory) // 3
    middle, last = (statistics.median(each) for each in (memory[third:-third], memory[-third:]))
    problems = {
        "Items lost": sum(max(count - hits.get(each, 0), 0) for each, count in asked.items()),
        "Items counted twice": sum(max(count - asked[each], 0) for each, count in hits.items()),
        "Items that failed": sum(each["failed"] for each in callbacks),
        "Callbacks' `stored`, less the rows": sum(each["stored"] for each in callbacks) - len(hits),
        "File rows missing or extra": abs(files["n"] - 2 * len(hits)),
        "Jobs without a callback, or run twice": abs(JOBS - len(callbacks)),
    }
    print_table(
        {
            "Hashes": f"{asked.total():,} in {JOBS} jobs, {len(asked):,} distinct",
            "Cache faults": f"{cache.faults:,} of {len(cache.seen):,} requests",
            "Kills": f"{kills['worker']} of a worker, {kills['service']} of the whole service",
            "Time": f"{seconds:.0f} s",
            **problems,
            "Callbacks repeated": len(receiver.acknowledged) - len(callbacks),
            f"Largest worker in the {len(memory)} s after the kills": (
                f"{middle:.0f} MB in the middle third, {last:.0f} MB in the last; "
                f"peak {max(memory):.0f} MB"
            ),
        }
    )
    return 1 if any(problems.values()) or last > LEVEL * middle else 0


if __name__ == "__main__":
    sys.exit(main())

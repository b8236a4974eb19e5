"""Many hashes from many masters, through every kind of fault: is anything lost or doubled?"""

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
from pathlib import Path

from benchmarks import print_table, resident_mb
from infoant.soap.client import ServiceUnavailable, SoapClient, SoapFault
from tests.support import free_port
from tests.support.databases import Database, PostgreSQL, sqlite
from tests.support.disks import Disk
from tests.support.service import Service
from tests.support.torrents import torrents
from tests.support.web import Cache, Receiver, Server, cut_short, hang, reply, reset

MASTERS, JOB_SIZE = 50, 400
REQUESTS_FOR_A_HASH = 5  # on average
DEAD_MASTERS = 2  # the first ones: one's receiver refuses connections, and the other's is silent
CACHE_FAULT_RATE, OUTAGE_SECONDS = 0.1, 6
FAULTS = {
    "kill_worker": 80,
    "kill_service": 20,
    "freeze_worker": 10,
    "fill_disk": 4,
    "crash_catalogue": 4,
    "silence_cache": 4,
}
# The faults come before this share of the jobs has ended, so that the rest shows workers' growth.
FAULTY_PHASE = 0.75
LEVEL = 1.15


class FaultyCache(Cache):
    faults = 0

    def answer(self, handler) -> None:
        if random.random() < CACHE_FAULT_RATE:
            self.faults += 1
            random.choice([reply(500), reply(503), reset, cut_short])(handler)
        else:
            super().answer(handler)


class Masters:
    """Each sends a job, again if it gets no answer, and waits for its end before the next."""

    def __init__(
        self, service: Service, catalogues: list[Database], hashes: list[str], jobs: int
    ) -> None:
        self.service, self.catalogues = service, catalogues
        self.batches = [random.sample(hashes, JOB_SIZE) for _ in range(jobs)]
        self.ended: list[int] = []
        self.dead_receivers = [f"http://127.0.0.1:{free_port()}", Server(hang).url]

    def catalogue_of(self, session_id: int) -> Database:
        return self.catalogues[session_id % len(self.catalogues)]

    def run(self, master: int) -> None:
        for session_id in range(master, len(self.batches), MASTERS):
            self._run_job(master, session_id)
            self.ended.append(session_id)

    def _run_job(self, master: int, session_id: int) -> None:
        client, request = SoapClient(self.service.url), self.catalogue_of(session_id).arguments
        if is_dead := master < DEAD_MASTERS:
            request["callbackAddr"] = f"{self.dead_receivers[master]}/done/{session_id}"
        request = self.service.request(self.batches[session_id], sessionId=session_id, **request)
        _until(lambda: client.code("run", **request) == 0)
        if is_dead:
            _until(lambda: "finishedAt" in client.records("status", sessionId=session_id)[0])
        else:
            _until(lambda: self.service.receiver.callbacks(session_id))


def _until(condition) -> None:
    while True:
        with contextlib.suppress(ServiceUnavailable, SoapFault):
            if condition():
                return
        time.sleep(0.5)


class Faults:
    """Outages last a while, so they overlap with kills and with each other."""

    def __init__(self, service: Service, disk: Disk, server: PostgreSQL, cache: Cache) -> None:
        self.service, self.disk, self.server, self.cache = service, disk, server, cache

    def inject(self, ended: list[int], jobs: int) -> None:
        names = list(Counter(FAULTS).elements())
        random.shuffle(names)
        moments = sorted(random.uniform(0, FAULTY_PHASE * jobs) for _ in names)
        threads = {name: ThreadPoolExecutor(1) for name in FAULTS}
        begun = []
        for moment, name in zip(moments, names, strict=True):
            while len(ended) < moment:
                time.sleep(0.1)
            time.sleep(random.uniform(0.1, 1))
            begun.append(threads[name].submit(getattr(self, name)))
            if name.startswith("kill"):
                begun[-1].result()
        for each in begun:
            each.result()

    def kill_worker(self) -> None:
        self._signal_a_worker(signal.SIGKILL)

    def kill_service(self) -> None:
        self.service.kill()
        while self.service.launch().process.poll() is not None or not self._has_workers():
            time.sleep(1)  # it cannot start while the disk is full

    def freeze_worker(self) -> None:
        worker = self._signal_a_worker(signal.SIGSTOP)
        time.sleep(OUTAGE_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, signal.SIGCONT)

    def fill_disk(self) -> None:
        with self.disk.full():
            time.sleep(OUTAGE_SECONDS)

    def crash_catalogue(self) -> None:
        self.server.crash()
        time.sleep(OUTAGE_SECONDS)
        self.server.start()

    def silence_cache(self) -> None:
        self.cache.always = hang
        time.sleep(OUTAGE_SECONDS)
        self.cache.always = None

    def _has_workers(self) -> bool:
        while self.service.process.poll() is None and not self.service.workers():
            time.sleep(0.05)
        return self.service.process.poll() is None

    def _signal_a_worker(self, number: int) -> int:
        while True:
            with contextlib.suppress(IndexError, ProcessLookupError):
                os.kill(worker := random.choice(self.service.workers()), number)
                return worker
            time.sleep(0.05)


def problems(masters: Masters, receiver: Receiver) -> dict[str, int]:
    asked, hits, files = Counter[tuple[str, str]](), Counter[tuple[str, str]](), 0
    for session_id, batch in enumerate(masters.batches):
        asked.update((masters.catalogue_of(session_id).target.type, each) for each in batch)
    for catalogue in masters.catalogues:
        for infohash, count in catalogue.rows("SELECT infohash, hits FROM torrent"):
            hits[catalogue.target.type, infohash] = count
        files += catalogue.rows("SELECT count(*) FROM torrent_file")[0][0]
    jobs = [
        job
        for offset in range(0, 2 * len(masters.batches), 1000)
        for job in masters.service.soap.jobs(None, offset, 1000) or []
    ]
    live = [job for job in jobs if job.sessionId % MASTERS >= DEAD_MASTERS]
    called = {each["jobId"] for each in receiver.acknowledged}
    return {
        "Items lost": (asked - hits).total(),
        "Items counted twice": (hits - asked).total(),
        "Items that failed": sum(job.failed for job in jobs),
        "Jobs' `stored`, less the rows": sum(job.stored for job in jobs) - len(hits),
        "File rows missing or extra": abs(files - 2 * len(hits)),
        "Jobs lost, or run twice": abs(len(masters.batches) - len(jobs)),
        "Live masters' jobs without a callback": sum(job.jobId not in called for job in live),
        "Dead masters' callbacks no longer pending": sum(
            job.callbackState != "pending" for job in jobs if job.sessionId % MASTERS < DEAD_MASTERS
        ),
    }


def main(jobs: int = 2500) -> int:
    distinct = jobs * JOB_SIZE // REQUESTS_FOR_A_HASH
    random.seed(2010)
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        folder = Path(enter(tempfile.TemporaryDirectory()))
        disk, server = enter(Disk(folder / "data", 1024)), enter(PostgreSQL())
        cache, receiver = enter(FaultyCache()), enter(Receiver())
        service = enter(
            Service(folder, receiver, caches=cache.template, retries=8, fetch_timeout=4)
        )
        catalogues = [enter(sqlite(folder / "data/catalogues")), enter(server.database())]
        masters = Masters(service, catalogues, cache.add(*torrents(distinct)), jobs)
        began, memory = time.monotonic(), []
        faults = Faults(service, disk, server, cache)
        for master in range(MASTERS):
            threading.Thread(target=masters.run, args=(master,), daemon=True).start()
        faults.inject(masters.ended, jobs)
        while len(masters.ended) < jobs:
            time.sleep(1)
            memory.append(max(map(resident_mb, service.workers())))
        seconds, found = time.monotonic() - began, problems(masters, receiver)

    third, acknowledged = len(memory) // 3, receiver.acknowledged
    middle, last = (statistics.median(each) for each in (memory[third:-third], memory[-third:]))
    print_table(
        {
            "Hashes": f"{jobs * JOB_SIZE:,} in {jobs:,} jobs, {distinct:,} distinct",
            "Cache faults": f"{cache.faults:,} of {len(cache.seen):,} requests",
            "Time": f"{seconds:.0f} s",
            **found,
            "Callbacks repeated": len(acknowledged) - len({each["jobId"] for each in acknowledged}),
            f"Largest worker in the {len(memory)} s after the faults": (
                f"{middle:.0f} MB in the middle third, {last:.0f} MB in the last; "
                f"peak {max(memory):.0f} MB"
            ),
        }
    )
    return 1 if any(found.values()) or last > LEVEL * middle else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

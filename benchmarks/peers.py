"""Torrents a minute from peers on a loopback DHT, beside a bare libtorrent loop."""

import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import libtorrent as lt

from benchmarks import print_table, resident_mb
from tests.support.dht import PrivateDht, new_session
from tests.support.service import Service
from tests.support.web import Receiver

TORRENTS, IN_FLIGHT, ROUNDS = 5000, 1000, 3
WARM_UP_SECONDS = 3


def bare_loop(bootstrap: str, hashes: list[str]) -> tuple[float, float]:
    """Only gets the metadata. It asks again every 2 s, since packets get lost."""
    session = new_session(dht_bootstrap_nodes=bootstrap, alert_mask=lt.alert_category.status)
    session.add_dht_node(("127.0.0.1", int(bootstrap.rpartition(":")[2])))
    time.sleep(WARM_UP_SECONDS)
    began, asked_at = time.monotonic(), {}
    while hashes or asked_at:
        while hashes and len(asked_at) < IN_FLIGHT:
            parameters = lt.parse_magnet_uri(f"magnet:?xt=urn:btih:{hashes.pop()}")
            parameters.save_path, parameters.flags = os.devnull, lt.torrent_flags.upload_mode
            handle = session.add_torrent(parameters)
            handle.force_dht_announce()
            asked_at[handle] = time.monotonic()
        if not (alerts := session.pop_alerts()):
            time.sleep(0.02)
        for alert in alerts:
            if isinstance(alert, lt.metadata_received_alert):
                alert.handle.torrent_file().info_section()
                del asked_at[alert.handle]
                session.remove_torrent(alert.handle)
        now = time.monotonic()
        for handle in [each for each, moment in asked_at.items() if now > moment + 2]:
            handle.force_dht_announce()
            asked_at[handle] = now
    return time.monotonic() - began, resident_mb(os.getpid())


def through_service(bootstrap: str, hashes: list[str]) -> tuple[float, float]:
    settings = {"dht": "true", "dht_bootstrap": bootstrap, "dht_lookups": IN_FLIGHT}
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        Service(folder, receiver, **settings) as service,
    ):
        service.soap.version()
        time.sleep(WARM_UP_SECONDS)
        began = time.monotonic()
        callback = receiver.wait(service.submit(hashes), seconds=300)
        assert callback["stored"] == len(hashes), callback["message"]
        return time.monotonic() - began, max(map(resident_mb, service.workers()))


def main() -> None:
    runs = {bare_loop: [], through_service: []}
    for _ in range(ROUNDS):
        for contender, results in runs.items():
            # A new DHT for each, so that none meets the dead addresses that another announced.
            with (
                tempfile.TemporaryDirectory() as folder,
                PrivateDht(folder) as dht,
                ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart,
            ):
                hashes = [each.infohash for each in dht.seed(TORRENTS, ["v1"])]
                results.append(apart.submit(contender, dht.bootstrap, hashes).result())
    rates, rows = [], {}
    for name, results in zip(("Bare libtorrent loop", "infoant"), runs.values(), strict=True):
        each_run = [TORRENTS / seconds * 60 for seconds, _ in results]
        rates.append(statistics.median(each_run))
        spread, memory = (
            f"{min(each_run):,.0f} to {max(each_run):,.0f}",
            max(mb for _, mb in results),
        )
        rows[name] = f"{rates[-1]:,.0f} a minute ({spread}); {memory:.0f} MB"
    print_table(rows | {"Share of the bare rate": f"{rates[1] / rates[0]:.0%}"})


if __name__ == "__main__":
    main()

"""A private DHT of real libtorrent nodes on loopback, one of which seeds."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import libtorrent as lt

from tests.support import wait_for

SETTINGS = {
    "listen_interfaces": "127.0.0.1:0",
    "dht_bootstrap_nodes": "",
    "webtorrent_stun_server": "",
    "enable_lsd": False,
    "enable_upnp": False,
    "enable_natpmp": False,
    "dht_restrict_routing_ips": False,
    "dht_restrict_search_ips": False,
    "dht_ignore_dark_internet": False,
    "dht_prefer_verified_node_ids": False,
    "dht_block_ratelimit": 1_000_000,
    "dht_upload_rate_limit": 100_000_000,
    "dht_max_torrents": 100_000,
    "dht_sample_infohashes_interval": 0,
    "allow_multiple_connections_per_ip": True,
    "connections_limit": 4000,
    "listen_queue_size": 3000,
    "connection_speed": 1000,
    "min_reconnect_time": 3,
    "alert_queue_size": 100_000,
    "recv_socket_buffer_size": 4 * 2**20,
}
KINDS = {"v1": lt.create_torrent.v1_only, "hybrid": 0, "v2": lt.create_torrent.v2_only}


@dataclass
class Seeded:
    name: str
    infohash: str
    infohash_v2: str | None


def new_session(**settings):
    return lt.session(SETTINGS | settings)


class PrivateDht:
    def __init__(self, folder, nodes=4):
        self.folder = Path(folder, "seeded")
        self.folder.mkdir()
        self.nodes = [new_session(alert_mask=lt.alert_category.dht) for _ in range(nodes)]
        self.seeder = new_session(alert_mask=lt.alert_category.dht_operation)
        self.handles = []
        everyone = [*self.nodes, self.seeder]
        for node in everyone:
            for other in everyone:
                if other is not node:
                    node.add_dht_node(("127.0.0.1", other.listen_port()))
        self.bootstrap = f"127.0.0.1:{self.nodes[0].listen_port()}"
        self._announced, self._looked_up = set(), set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.handles = self.nodes = self.seeder = None

    def seed(self, count, kinds=tuple(KINDS)):
        """Returns when the DHT knows of them all."""
        first = len(self.handles)
        seeded = [
            self._seed(f"seed {n}", kinds[n % len(kinds)]) for n in range(first, first + count)
        ]

        def all_are_known():
            self._listen()
            late = [
                h
                for h, each in zip(self.handles[first:], seeded, strict=True)
                if each.infohash not in self._announced
            ]
            for number, handle in enumerate(late):
                handle.force_dht_announce()
                time.sleep(0 if number % 10 else 0.02)  # a burst would overflow the UDP buffers
            return not late

        wait_for(all_are_known, 120)
        return seeded

    def was_looked_up(self, infohash):
        self._listen()
        return infohash in self._looked_up

    def was_announced(self, infohash):
        self._listen()
        return infohash in self._announced

    def content_uploaded(self):
        return sum(handle.status().total_payload_upload for handle in self.handles)

    def _seed(self, name, kind):
        (self.folder / name).mkdir()
        (self.folder / name / "film.mkv").write_bytes(os.urandom(1000))
        (self.folder / name / "empty.srt").touch()
        maker = lt.create_torrent(lt.list_files(str(self.folder / name)), 16384, KINDS[kind])
        lt.set_piece_hashes(maker, str(self.folder))
        parameters = lt.load_torrent_buffer(lt.bencode(maker.generate()))
        parameters.save_path, parameters.flags = str(self.folder), lt.torrent_flags.seed_mode
        self.handles.append(self.seeder.add_torrent(parameters))
        hashes = parameters.ti.info_hashes()
        v2 = hashes.v2.to_bytes().hex() if hashes.has_v2() else None
        return Seeded(name, hashes.v1.to_bytes().hex() if hashes.has_v1() else v2[:40], v2)

    def _listen(self):
        for node in self.nodes:
            for alert in node.pop_alerts():
                if isinstance(alert, lt.dht_announce_alert):
                    self._announced.add(str(alert.info_hash))
                elif isinstance(alert, lt.dht_get_peers_alert):
                    self._looked_up.add(str(alert.info_hash))

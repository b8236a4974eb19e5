"""Gets torrents' metadata from their peers (BEP 9): hundreds at once, on one thread.

It asks the DHT for peers, but never announces itself: it has nothing to share, and its announces
would come back to a harvest as new hashes.
"""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from infoant.core.fair_queue import FairQueue, Groups
from infoant.net.errors import FetchError, Miss, TransientError
from infoant.torrents.dht.node import NOBODY_ANSWERS, Node

_TICK_SECONDS = 0.01
_SWEEP_SECONDS = 0.1
# Lookups to start in one tick, or to repeat in a sweep. More would overflow nodes' UDP buffers.
_BURST = 25
_FIRST_REPEAT_SECONDS = 2
_LONGEST_REPEAT_SECONDS = 8
_MISMATCHING_INFO_HASH = 30  # libtorrent's error code, for which its Python module has no name


class UnreadableMetadata(FetchError):
    """Peers gave the right bytes, and libtorrent refused them."""


class _Request(NamedTuple):
    """One job's request for a torrent's metadata."""

    infohash: str
    answer: Future[bytes]
    cancelled: Callable[[], bool]


@dataclass(eq=False)
class _Lookup:
    """A search for one torrent's metadata, which all requests for that hash share."""

    key: str  # the hash as the DHT knows it: 40 digits
    handle: Any
    began: float
    repeat_after: float = _FIRST_REPEAT_SECONDS
    requests: list[_Request] = field(default_factory=list)
    peers: set[tuple[str, int]] = field(default_factory=set)


class Swarm:
    """Runs up to `lookups` searches for metadata at once, each for up to `timeout` seconds."""

    def __init__(self, node: Node, *, lookups: int, timeout: float) -> None:
        self._node = node
        self._most = lookups
        self._timeout = timeout
        self._lock = threading.Lock()
        self._waiting: FairQueue[_Request] = FairQueue()
        self._by_key: dict[str, _Lookup] = {}
        self._by_handle: dict[Any, _Lookup] = {}
        self._begin_at = self._sweep_at = 0.0

    def look_up(
        self, infohash: str, job: Hashable, groups: Groups, cancelled: Callable[[], bool]
    ) -> Future[bytes]:
        """Returns a future of the `info` dictionary's bytes, or of a FetchError.

        Jobs take turns to start lookups, and a lookup's time limit runs from its start. Once
        `cancelled()` is true, the future never completes.
        """
        request = _Request(infohash, Future(), cancelled)
        with self._lock:
            self._waiting.push(job, request, groups)
        return request.answer

    def step(self) -> None:
        """Starts lookups, handles alerts and ends overdue lookups.

        Call it in a loop, from one thread.
        """
        lt = self._node.lt
        now = time.monotonic()
        if now > self._begin_at:
            self._begin_at = now + _TICK_SECONDS
            self._begin_lookups()
        for alert in self._node.alerts(_TICK_SECONDS if self._by_key else _SWEEP_SECONDS):
            if isinstance(alert, lt.dht_get_peers_reply_alert):
                lookup = self._by_key.get(str(alert.info_hash))
                if lookup:
                    for peer in set(alert.peers()) - lookup.peers:
                        lookup.peers.add(peer)
                        lookup.handle.connect_peer(peer, lt.peer_info.dht)
            elif isinstance(alert, lt.metadata_received_alert):
                if alert.handle in self._by_handle:
                    self._deliver(alert.handle.torrent_file().info_section())
            elif isinstance(alert, lt.torrent_conflict_alert):  # a hybrid, asked for by both hashes
                self._deliver(alert.metadata.info_section())
            elif isinstance(alert, lt.metadata_failed_alert):
                lookup = self._by_handle.get(alert.handle)
                # Wrong bytes are one peer's fault, and libtorrent asks another.
                if lookup and alert.error.value() != _MISMATCHING_INFO_HASH:
                    self._end(lookup, UnreadableMetadata(alert.error.message()))
        now = time.monotonic()
        if now > self._sweep_at:
            self._sweep_at = now + _SWEEP_SECONDS
            self._sweep(now)

    def close(self) -> None:
        self._by_key.clear()
        self._by_handle.clear()
        self._node.close()

    def _begin_lookups(self) -> None:
        most = min(self._most, len(self._by_key) + _BURST)
        while len(self._by_key) < most:
            with self._lock:
                request = self._waiting.pop()
            if not request:
                return
            if request.cancelled():
                continue
            key = request.infohash[:40]
            try:
                lookup = self._by_key.get(key) or self._add(key, request.infohash)
            except RuntimeError as error:  # libtorrent refuses some, such as a hash of all zeros
                request.answer.set_exception(Miss(str(error)))
                continue
            if not lookup:
                # The torrent is being looked up by its other hash, and that is about to end.
                with self._lock:
                    self._waiting.push(None, request)
                return
            lookup.requests.append(request)

    def _add(self, key: str, infohash: str) -> _Lookup | None:
        """Starts a lookup. Returns None if libtorrent has the torrent under its other hash."""
        lt = self._node.lt
        digest = (lt.sha1_hash if len(infohash) == 40 else lt.sha256_hash)(bytes.fromhex(infohash))
        parameters = lt.add_torrent_params()
        parameters.info_hashes = lt.info_hash_t(digest)
        parameters.save_path = os.devnull  # so that no file can be made
        # In upload mode no piece is requested, and with no piece there is nothing to upload.
        flags = lt.torrent_flags
        parameters.flags = (
            flags.upload_mode
            | flags.default_dont_download
            | flags.apply_ip_filter
            | flags.disable_dht
        )
        parameters.max_connections = 12
        handle = self._node.session.add_torrent(parameters)
        if handle in self._by_handle:
            return None
        self._ask_for_peers(key)
        lookup = _Lookup(key, handle, time.monotonic())
        self._by_key[key] = lookup
        self._by_handle[handle] = lookup
        return lookup

    def _ask_for_peers(self, key: str) -> None:
        self._node.session.dht_get_peers(self._node.lt.sha1_hash(bytes.fromhex(key)))

    def _deliver(self, info: bytes) -> None:
        """Ends the lookups of both hashes that this metadata may have, v1 and v2."""
        for digest in (hashlib.sha1(info, usedforsecurity=False), hashlib.sha256(info)):
            lookup = self._by_key.get(digest.hexdigest()[:40])
            if lookup:
                self._end(lookup, info)

    def _sweep(self, now: float) -> None:
        """Ends the lookups that are cancelled or overdue, and repeats the others' queries."""
        repeats = 0
        for lookup in list(self._by_key.values()):
            age = now - lookup.began
            if all(request.cancelled() for request in lookup.requests):
                self._end(lookup, None)
            elif age > self._timeout and self._node.known_nodes:
                self._end(lookup, Miss(f"no peer gave it within {self._timeout:g} s"))
            elif age > self._timeout:
                self._end(lookup, TransientError(NOBODY_ANSWERS))
            elif age > lookup.repeat_after and repeats < _BURST:  # packets get lost
                repeats += 1
                lookup.repeat_after = age + min(age, _LONGEST_REPEAT_SECONDS)
                self._ask_for_peers(lookup.key)

    def _end(self, lookup: _Lookup, answer: bytes | FetchError | None) -> None:
        """Removes a lookup, and gives its requests the answer, unless that is None."""
        del self._by_key[lookup.key], self._by_handle[lookup.handle]
        self._node.session.remove_torrent(lookup.handle)
        for request in lookup.requests:
            if answer is None or request.cancelled():
                continue
            if isinstance(answer, bytes):
                request.answer.set_result(answer)
            else:
                request.answer.set_exception(answer)

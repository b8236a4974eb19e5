"""Makes torrent files, with keys in the order given, as real ones may have them."""

import hashlib
import uuid
from dataclasses import dataclass


def bencode(value):
    match value:
        case int():
            return b"i%de" % value
        case str():
            return bencode(value.encode())
        case bytes():
            return b"%d:%s" % (len(value), value)
        case list():
            return b"l%se" % b"".join(map(bencode, value))
    return b"d%se" % b"".join(bencode(k) + bencode(v) for k, v in value.items() if v is not None)


@dataclass(frozen=True)
class Torrent:
    info: bytes
    outside: bytes = b""

    @property
    def data(self):
        return b"d" + self.outside + b"4:info" + self.info + b"e"

    @property
    def hash(self):
        return hashlib.sha1(self.info).hexdigest()

    @property
    def hash_v2(self):
        return hashlib.sha256(self.info).hexdigest()


def torrent(name="file.bin", files=None, *, size=1000, outside=None, info=None):
    """`files` are (path, size) pairs or whole entries. `info` overrides keys; None drops one."""
    content = {"length": size} if files is None else {"files": [_entry(each) for each in files]}
    fields = {
        **content,
        "name": name,
        "piece length": 16384,
        "pieces": uuid.uuid4().bytes + b"salt",
    }
    return Torrent(bencode(fields | (info or {})), bencode(outside or {})[1:-1])


def torrents(count):
    """The year makes each a name that the rules can read, so no service loads the model for it."""
    return [
        torrent(f"set {n} (2020)", [(f"{n}.mkv", n + 1), ("cover.jpg", 5)]) for n in range(count)
    ]


def v2_torrent(name, files, *, hybrid=False):
    tree = {}
    for path, size in files:
        node = tree
        for part in path.split("/"):
            node = node.setdefault(part, {})
        node[""] = {"length": size, "pieces root": uuid.uuid4().bytes * 2}
    v2 = {"file tree": tree, "meta version": 2}
    return torrent(name, files, info=v2 if hybrid else v2 | {"files": None, "pieces": None})


def unknown_hash():
    return hashlib.sha1(uuid.uuid4().bytes).hexdigest()


def hashes(some):
    return [each.hash for each in some]


def _entry(file):
    if isinstance(file, dict):
        return file
    path, size = file
    return {"length": size, "path": path.split("/" if isinstance(path, str) else b"/")}

"""Reads what a verified `info` says: v1, v2 or hybrid."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from infoant.core.errors import InfoantError
from infoant.core.text import storable
from infoant.torrents.metadata.bencode import MAX_DEPTH, decode_dictionary
from infoant.torrents.metadata.envelope import Envelope
from infoant.torrents.metadata.names import RawName, decode_names

T = TypeVar("T")
Dictionary = dict[bytes, Any]

_MAX_SIZE = 2**63 - 1
# A v2 tree names a folder once for all its files, so a small torrent can spell out huge paths.
_MAX_PATH_BYTES = 64 * 2**20
_BITCOMET_PADDING = b"_____padding_file_"
_KINDS = {bytes: "a string", int: "an integer", list: "a list", dict: "a dictionary"}


class UnreadableTorrent(InfoantError):
    """A field of `info` is missing or invalid."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}")
        self.field = field
        self.problem = problem


@dataclass(slots=True)
class Metadata:
    """What the catalogue stores of a torrent."""

    infohash: str
    infohash_v2: str | None
    name: str
    # Each file's path below the root, and its size. Padding files are left out.
    files: list[tuple[str, int]]
    total_size: int
    private: bool
    undecodable: bool  # some bytes of a name are kept as escapes


def read_metadata(envelope: Envelope) -> Metadata:
    """Returns a torrent's hashes, name and files. Raises UnreadableTorrent."""
    info = decode_dictionary(envelope.info_bytes)
    if info is None:
        problem = f"is not a valid dictionary, or is nested more than {MAX_DEPTH} deep"
        raise UnreadableTorrent("info", problem)
    has_v1 = b"pieces" in info or b"root hash" in info
    has_v2 = info.get(b"meta version") == 2
    name = _name(info)
    if not (has_v1 or has_v2):
        if b"meta version" in info:
            raise UnreadableTorrent("meta version", "is neither 1 nor 2")
        raise UnreadableTorrent("pieces", "is missing")
    if _field(info, b"piece length", int) <= 0:
        raise UnreadableTorrent("piece length", "is not positive")

    if has_v1 and b"files" in info:
        files = list(_listed_files(_field(info, b"files", list), name))
    elif has_v2 and not (has_v1 and b"length" in info):
        files = list(_tree_files(_field(info, b"file tree", dict)))
    else:
        files = [(name, _size(info))]
    if not files:
        raise UnreadableTorrent("files", "is empty")
    sizes = [size for _, size in files]
    total_size = sum(sizes)
    if total_size > _MAX_SIZE:
        raise UnreadableTorrent("length", "does not fit in 64 bits")

    texts, undecodable = decode_names([name] + [path for path, _ in files], envelope.encoding)
    # Few names need cleaning, and one check of them all is faster than one for each.
    joined = "".join(texts)
    if storable(joined) != joined:
        texts = list(map(storable, texts))
    private = info.get(b"private")
    return Metadata(
        infohash=envelope.sha1 if has_v1 else envelope.sha256[:40],
        infohash_v2=envelope.sha256 if has_v2 else None,
        name=texts[0],
        files=list(zip(texts[1:], sizes, strict=True)),
        total_size=total_size,
        private=isinstance(private, int) and private != 0,
        undecodable=undecodable,
    )


def _name(info: Dictionary) -> RawName:
    """Returns the torrent's name, from `name.utf-8` if it has that."""
    in_utf8 = info.get(b"name.utf-8")
    if in_utf8 and isinstance(in_utf8, bytes):
        return [in_utf8], True
    return [_field(info, b"name", bytes)], False


def _listed_files(entries: list[Any], name: RawName) -> Iterator[tuple[RawName, int]]:
    """Yields the path and size of each file in a v1 list, without padding files."""
    for entry in entries:
        if not isinstance(entry, dict):
            raise UnreadableTorrent("files", "holds something that is not a dictionary")
        if b"attr" in entry and _has_attribute(entry, b"p"):
            continue
        path = _path(entry)
        parts = path[0]
        if not parts:
            yield name, _size(entry)
        elif not parts[-1].startswith(_BITCOMET_PADDING):
            yield path, _size(entry)


def _path(entry: Dictionary) -> RawName:
    """Returns a file's path, from `path.utf-8` if it has a usable one."""
    in_utf8 = entry.get(b"path.utf-8")
    if isinstance(in_utf8, list) and any(in_utf8) and set(map(type, in_utf8)) == {bytes}:
        return in_utf8, True
    parts = entry.get(b"path")
    if not isinstance(parts, list):
        raise _wrong_type(b"path", parts, list)
    for part in parts:
        if not isinstance(part, bytes):
            raise UnreadableTorrent("path", "holds something that is not a string")
    return parts, False


def _tree_files(tree: Dictionary) -> Iterator[tuple[RawName, int]]:
    """Yields the path and size of each file in a v2 tree, without padding files."""
    room = _MAX_PATH_BYTES
    for path, entry in _walk(tree, b""):
        room -= len(path)
        if room < 0:
            problem = f"spells out to more than {_MAX_PATH_BYTES // 2**20} MiB of paths"
            raise UnreadableTorrent("file tree", problem)
        if entry is not None and not _has_attribute(entry, b"p"):
            yield ([path], False), _size(entry)


def _walk(folder: Dictionary, prefix: bytes) -> Iterator[tuple[bytes, Dictionary | None]]:
    """Each path in a v2 tree, with its file's entry, or None for a folder."""
    for part, node in folder.items():
        if not part or not isinstance(node, dict):
            raise UnreadableTorrent("file tree", "holds something that is neither file nor folder")
        path = prefix + part
        if b"" in node:
            yield path, _field(node, b"", dict)
        else:
            yield path, None
            yield from _walk(node, path + b"/")


def _size(entry: Dictionary) -> int:
    if b"attr" in entry and _has_attribute(entry, b"l"):  # a symlink
        return 0
    size = entry.get(b"length")
    if not isinstance(size, int):
        raise _wrong_type(b"length", size, int)
    if size < 0:
        raise UnreadableTorrent("length", "is negative")
    return size


def _has_attribute(entry: Dictionary, letter: bytes) -> bool:
    """Returns whether a file has a flag of BEP 47: "p" for padding, or "l" for a symlink."""
    attributes = entry.get(b"attr")
    return isinstance(attributes, bytes) and letter in attributes


def _field(entry: Dictionary, key: bytes, kind: type[T]) -> T:
    """Returns a required value of the given type. Raises UnreadableTorrent."""
    value = entry.get(key)
    if not isinstance(value, kind):
        raise _wrong_type(key, value, kind)
    return value


def _wrong_type(key: bytes, value: object, kind: type) -> UnreadableTorrent:
    problem = "is missing" if value is None else f"is not {_KINDS[kind]}"
    return UnreadableTorrent(key.decode() or "file tree entry", problem)


def is_padding_path(path: str) -> bool:
    """Returns whether a path is a padding file's, for a list of files that has no attributes."""
    return path.startswith(".pad/") or _BITCOMET_PADDING.decode() in path

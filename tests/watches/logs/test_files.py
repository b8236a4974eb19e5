"""Each line is read once, whatever is done to its file between two readings."""

import gzip
import hashlib
import itertools
import json
import lzma
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infoant.core.errors import InfoantError
from infoant.watches.logs.files import FileLogs
from infoant.watches.logs.protocol import batches

A, B, C = (letter * 40 for letter in "abc")


class Follower:
    """Keeps only what a restart would: the state, as JSON."""

    def __init__(self, source):
        self.source, self.state, self.notes, self.seen = str(source), {}, [], []

    def read(self, *, size=1000, most=None):
        before, log = len(self.seen), FileLogs(self.source, self.state, self.notes.append)
        for sightings, state in itertools.islice(batches(log, size), most):
            self.seen += [each.infohash for each in sightings]
            self.state = json.loads(json.dumps(state))
        return self.seen[before:]


def append(path, text):
    with path.open("ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def pack(path):
    packed = path.with_name(path.name + ".gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    shutil.copystat(path, packed)
    return packed


def age(path):
    os.utime(path, (time.time() - 60,) * 2)


def test_a_row_with_a_line_break_waits_until_it_is_whole(tmp_path):
    append(log := tmp_path / "list.csv", f'notes,sha1,hash\na,{C},{A}\n"two\n')
    follower = Follower(log)
    assert follower.read() == [A]
    append(log, f'lines",{C},{B}\nlost,{C},\n')
    assert (follower.read(), follower.read()) == ([B], [])
    assert follower.notes == [f"{log}: 1 line held no hash (first: line 5)"]


class Writer:
    """A logger, and logrotate in its several ways."""

    def __init__(self, folder):
        self.log, self.written, self._rest = Path(folder, "hashes.log"), [], ""
        self._numbers, self._clock = itertools.count(), itertools.count(int(time.time()) - 1000)
        self._touch(self.log)

    def write(self):
        self.half()
        self._finish()

    def half(self):
        self._finish()
        self.written.append(hashlib.sha1(b"%d" % next(self._numbers)).hexdigest())
        line = f"Hash[{self.written[-1]}] Time#2013-08-01 12:00:00#\r\n"
        self._touch(self.log, line[:20])
        self._rest = line[20:]

    def rename(self):
        self.log.rename(self._next_name())
        self._touch(self.log)

    def copy_and_truncate(self):
        shutil.copy2(self.log, self._next_name())
        self.log.write_bytes(b"")
        self._touch(self.log)

    def compress(self):
        for path in self.log.parent.glob("hashes.log.*[0-9]"):
            pack(path)
            path.unlink()

    def _finish(self):
        rest, self._rest = self._rest, ""
        if rest:
            self._touch(self.log, rest)

    def _touch(self, path, text=""):
        append(path, text)
        os.utime(path, (next(self._clock),) * 2)

    def _next_name(self):
        self._finish()
        older = self.log.parent.glob("hashes.log.*")
        for path in sorted(older, key=lambda each: -int(each.name.split(".")[2])):
            _, _, number, *ending = path.name.split(".")
            path.rename(path.with_name(".".join(["hashes.log", str(int(number) + 1), *ending])))
        return self.log.with_name("hashes.log.1")


STEPS = ["write", "write", "half", "rename", "copy_and_truncate", "compress", "read", "kill"]


@pytest.mark.parametrize("pattern", ["hashes.log", "hashes.log*", ""])
@given(st.lists(st.sampled_from(STEPS), max_size=25))
def test_no_line_is_lost_or_read_twice(pattern, steps):
    with tempfile.TemporaryDirectory() as folder:
        writer, follower = Writer(folder), Follower(Path(folder, pattern))
        for step in ["read", *steps, "write", "read", "read"]:
            if step in ("read", "kill"):
                follower.read(size=1, most=1 if step == "kill" else None)
            else:
                getattr(writer, step)()
        assert sorted(follower.seen) == sorted(writer.written)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "hashes.txt"


def test_a_last_line_without_an_end_waits_until_the_file_is_quiet(log):
    log.write_text(f"{A}\n{B}")
    assert (follower := Follower(log)).read() == [A]
    age(log)
    assert follower.read() == [B]
    append(log, f"\n{C}\n")
    assert (follower.read(), follower.notes) == ([C], [])


def test_a_file_that_is_truncated_and_grows_past_the_offset_is_read_from_its_start(log):
    log.write_text(f"{A}\n")
    (follower := Follower(log)).read()
    log.write_text(f"{B}\n{C}\n")
    assert follower.read() == [B, C]


def test_a_file_that_is_replaced_by_a_longer_copy_is_read_on(log):
    log.write_text(f"{A}\n")
    (follower := Follower(log)).read()
    (draft := log.with_name("draft")).write_text(f"{A}\n{B}\n")
    draft.replace(log)
    assert follower.read() == [B]


def test_lines_that_reach_a_file_after_its_rotation_are_read(log):
    log.write_text(f"{A}\n")
    (follower := Follower(log)).read()
    old = log.rename(log.with_name("old"))
    log.write_text(f"{B}\n")
    assert follower.read() == [B]
    append(old, f"{C}\n")
    assert follower.read() == [C]


@pytest.mark.parametrize("copy", [pack, lambda path: shutil.copy(path, f"{path}.1")])
def test_a_copy_that_is_being_made_is_not_read(log, copy):
    log.write_text(f"{A}\n{B}\n")
    (follower := Follower(log.parent)).read()
    copy(log)
    assert follower.read() == []
    log.unlink()
    assert follower.read() == []


@pytest.mark.parametrize(
    ("name", "lines", "new"),
    [("hashes-june.txt", [A, C], [A, C]), ("hashes.txt.1", [A, B, C], [C])],
)
def test_a_file_that_looks_like_a_copy_but_has_lines_of_its_own_is_read(log, name, lines, new):
    log.write_text(f"{A}\n{B}\n")
    (follower := Follower(log.parent)).read()
    log.with_name(name).write_text("\n".join([*lines, ""]))
    assert (follower.read(), follower.read()) == (new, [])


def test_text_without_any_hash_is_an_error_until_one_comes(log):
    log.write_text("# a comment\ninfohash,name\n")
    follower = Follower(log)
    assert follower.read() == []
    append(log, "Shopping list\n")
    for _ in range(2):
        with pytest.raises(InfoantError, match="has text, but no hash"):
            follower.read()
    append(log, f"{A}\n")
    assert follower.read() == [A]


def test_two_logs_that_start_alike_are_both_read(tmp_path):
    (tmp_path / "day1.txt").write_text(f"{A}\n")
    (follower := Follower(tmp_path / "day*.txt")).read()
    (tmp_path / "day2.txt").write_text(f"{A}\n{B}\n")
    assert follower.read() == [A, B]


@pytest.mark.parametrize("rotate", [lambda path: path.rename(f"{path}.1"), lambda _: None])
def test_a_new_log_that_starts_like_the_old_one_is_read(log, rotate):
    log.write_text(f"{A}\n{B}\n")
    (follower := Follower(log)).read()
    rotate(log)
    log.write_text(f"{A}\n{C}\n")
    assert (follower.read(), follower.read()) == ([A, C], [])


@pytest.mark.parametrize("name", ["{}.log", "access.{}.log"])
def test_many_logs_that_grow_and_are_packed_at_once_are_each_read_once(tmp_path, name):
    def add_lines(night):
        hashes = [f"{night}{n:039x}" for n in range(150)]
        for n, infohash in enumerate(hashes):
            append(tmp_path / name.format(n), f"{infohash}\n")
        return hashes

    follower = Follower(tmp_path)
    for night in "ab":
        assert add_lines(night) == sorted(follower.read())
    unread = add_lines("c")
    for path in list(tmp_path.iterdir()):
        pack(path.rename(f"{path}.1"))
        Path(f"{path}.1").unlink()
    assert unread + add_lines("d") == sorted(follower.read())


def test_a_folder_that_was_away_is_not_read_again(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "a.txt").write_text(f"{A}\n")
    (follower := Follower(folder)).read()
    folder.rename(tmp_path / "away")
    with pytest.raises(InfoantError, match="logs does not exist"):
        follower.read()
    (tmp_path / "away").rename(folder)
    assert follower.read() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_header_and_line_numbers_hold_from_one_reading_to_the_next(log, encoding):
    content = f"sha1,infohash\r\n{C},{A}\r\n{C},{B}\r\n{C},{A[1:]}\r\n".encode(encoding)
    follower = Follower(log)
    for start in range(0, len(content), 7):
        append(log, content[start : start + 7])
        follower.read()
    assert follower.seen == [A, B]
    assert f"{log}: line 4 has 39 hex digits" in follower.notes[0]


def test_a_bad_file_stops_no_other(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(f"{A}\n".encode())[:-8] + bytes(8))
    (tmp_path / "b.pdf").write_bytes(b"%PDF")
    (tmp_path / "c.txt").write_text(f"{C}\n")
    age(tmp_path / "a.gz")
    follower = Follower(tmp_path)
    for _ in range(2):
        with pytest.raises(InfoantError, match=r"a\.gz is damaged gzip"):
            follower.read()
    assert follower.seen.count(C) == 1 >= follower.seen.count(A)
    assert len(follower.notes) == 1
    assert "b.pdf is not a list of hashes" in follower.notes[0]


def test_a_file_that_is_rewritten_while_it_is_read_is_left_for_the_next_look(log):
    old, new = ([f"{n:040x}" for n in range(start, start + 20_000)] for start in (1, 10**6))
    log.write_text("\n".join([*old, ""]))
    lines = (logs := FileLogs(str(log), {}, print)).lines()
    seen = [next(lines)[0].infohash]
    log.write_text("\n".join([*new, ""]))
    seen += [each.infohash for line in lines for each in line]
    assert seen == old[: len(seen)]
    (follower := Follower(log)).state = logs.state()
    assert follower.read() == new


def test_a_file_is_unpacked_by_its_content_and_not_its_name(tmp_path):
    (tmp_path / "plain.gz").write_text(f"{A}\n")
    (tmp_path / "packed.txt").write_bytes(gzip.compress(f"{B}\n".encode()))
    assert sorted(Follower(tmp_path).read()) == [A, B]


def test_a_gzip_log_that_was_never_closed_is_read_to_its_last_line(log):
    hashes = [f"{n:040x}" for n in range(1, 3000)]
    log.write_bytes(gzip.compress("\n".join([*hashes, ""]).encode())[:-8])
    assert Follower(log).read() == hashes


def test_a_log_is_read_on_after_a_rotation_to_xz(log):
    log.write_text(f"{A}\n")
    follower = Follower(log)
    follower.read()
    log.with_name(f"{log.name}.1.xz").write_bytes(lzma.compress(f"{A}\n{B}\n".encode()))
    log.write_text(f"{C}\n")
    follower.read()
    assert sorted(follower.seen) == [A, B, C]

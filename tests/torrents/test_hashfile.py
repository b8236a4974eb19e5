import base64
import bz2
import gzip
import io
import lzma
from datetime import UTC, datetime

import pytest

from infoant.core.errors import UsageError
from infoant.torrents.hashfiles.lines import DamagedArchive
from infoant.torrents.hashfiles.reader import HashFile
from tests.support import SAMPLES, needs_samples

A = "c9e15763f722f23e98a29decdfae341b98d53056"
B = "08ada5a7a6183aae1e09d831df6748d566095a10"
OTHER = "f" * 40
B32 = base64.b32encode(bytes.fromhex(B)).decode()


def opened(content):
    return HashFile(
        "list",
        io.BufferedReader(io.BytesIO(content.encode() if isinstance(content, str) else content)),
    )


@pytest.mark.parametrize(
    ("content", "lines_without_hash"),
    [
        (f"{A}\n{B}\n", 0),
        (f"\ufeff{A.upper()}\r\n\r\n  {B32}  ", 0),
        (f"{A}\r{B}\r\x1a", 0),
        (f"# {OTHER}\r\n{A}\r\n{B}".encode("utf-16"), 0),
        (f"\ufeff# {OTHER}\n// {OTHER}\n{A} # not {OTHER}\n{B}", 0),
        (f"我的种子\n{A} 长江\n源头{B}".encode("gbk"), 1),
        (f"{A}, {B}", 0),
        (f"# {OTHER}\n{A}\n".encode("utf-16") + f"# {OTHER}\n{B}".encode("utf-32"), 0),
        (f'"name, full",sha1,infohash\na,{OTHER},{A}\nb,{OTHER},{B}', 0),
        (f"0x{A.upper()}\n\\x{B}", 0),
        (f"#1 Hits,{A}\n#{OTHER}\n{B}", 0),
        (f"magnet:?xt=urn:btih:{A}&dn=a b {B}", 0),
        (f"# name,infohash,sha1\na,{A},{OTHER}\nb,,{OTHER}\nc,{B},{OTHER}", 1),
        (f'["{A}","{B}"]', 0),
        (f"infohash\n{A}\ninfohash\n{B}", 0),
        (f"Name,Hash\n#Alive,{A}\n# nothing,here\n// slashes, {B}", 0),
        (f"--Untitled--\t{A}\n#Harbour (2020),{B}", 0),
        (f"hash,name\n{A},a\n#{OTHER},old\n{B},b", 0),
        (f"magnet:?xs=http%3A%2F%2Fc%2F%3Fxt%3Durn%3Abtih%3A{OTHER}&xt=urn%3Abtih%3A{A}\n{B}", 0),
        (f"magnet:?dn=My File&xt=urn:btih:{A}&tr=http://t/{OTHER}\nmagnet:?xt=urn:btih:{B32}", 0),
        (f"magnet:?xt=urn:btih:{A} magnet:?xt=urn:btih:{B}\nmagnet:?tr=http://t/{OTHER}", 1),
        (
            f"Hash[{A.upper()}] Time#2013-08-01 12:00:00# ip:192.0.2.1:6881.1#\n"
            f"node {OTHER} info_hash={B}",
            0,
        ),
        (f'Export\nsha1,name,Info Hash\n{OTHER},"a, b",{A}\n,,\n{OTHER},x,{B}', 1),
        (f'"name";"infohash"\n#1 Hits;"{A}"\n# a remark\n"two\nlines";{B}', 0),
        (
            f"Issue #5\t{A}\t{'2' * 32}\nhttps://cache.example/{B}.torrent\nAVeryLongCamelCaseNameOfThirtyTw",
            1,
        ),
    ],
)
def test_files_as_people_have_them(content, lines_without_hash):
    file = opened(content)
    assert list(file) == [A, B]
    assert file.notes.lines_without_hash == lines_without_hash


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("just some words", "no line has 40 or 64 hex digits"),
        (f"hash\n{A[:-1]}", "line 2 has 39 hex digits"),
        (A[:32], "MD5"),
        ("1.23457E+39", "spreadsheet has rounded"),
        (b"PK\x03\x04....", "save it as CSV"),
        (f"d8:announce49:http://t/{OTHER}4:infodee", "infoant import"),
    ],
)
def test_a_file_without_hashes_names_the_likely_cause(content, cause):
    with pytest.raises(UsageError, match=cause):
        list(opened(content))


@pytest.mark.parametrize("content", ["", "\ufeff\r\n", "# nothing yet\n", "name,infohash\n"])
def test_an_empty_file_is_no_error(content):
    file = opened(content)
    assert (list(file), file.is_empty) == ([], True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{A}, {B[:-1]}", "39 hex digits"),
        (f"{B}0", "41 hex digits"),
        (f"{A} {B.replace('0', 'O', 1)}", "'O' among"),
        (f"{A} {'Oa' * 20}", "'O' among"),
        (f"{A} {B[:9]}\u200b{B[9:]}", "another character"),
        (f"{A}\t{B}zz", "a hash with"),
        (B32[:-1], "base32"),
        (f"{A} magnet:?xt=urn:btih:{B[:30]}&tr=http://t/hush", "magnet link"),
        (f"#Harbour, {B}", "give the file a header"),
    ],
)
def test_a_near_miss_is_reported_with_its_line(line, cause):
    file = opened(f"{A}\n{line}\n{A} {A[:32]} http://t/{B[:39]}")
    assert set(file) == {A}
    [(number, miss)] = file.notes.near_misses
    assert (number, cause in miss.cause, "hush" in miss.text) == (2, True, False)


@needs_samples
@pytest.mark.parametrize(
    ("name", "hashes", "lines"),
    [("titles-like-comments.csv", "1234", []), ("typo-among-good.txt", "ac", [1, 2])],
)
def test_the_samples(name, hashes, lines):
    file = opened((SAMPLES / "inputs" / name).read_bytes())
    assert list(file) == [n * 40 for n in hashes]
    assert [number for number, _ in file.notes.near_misses] == lines
    assert file.notes.lines_without_hash == len(lines[1:])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_near_miss_has_its_own_line_number_however_the_file_was_saved(encoding, end):
    file = opened(end.join([A, "", B, A[:39], ""]).encode(encoding))
    assert list(file) == [A, B]
    assert [line for line, _ in file.notes.near_misses] == [4]


@pytest.mark.parametrize("row", [f"#A,0x{B}", f"#Alive,{B32}", f"x \x1b[32m{B}\x1b[0m"])
def test_a_row_is_read_in_every_form_of_its_hash(row):
    assert list(opened(f"{A}\n{row}")) == [A, B]


@pytest.mark.parametrize(
    "line", [f"#Alive,{B[:39]}", f"#Alive {B}", f"{A} {B[:30]}", f"{A} {B[:20]} {B[20:]}"]
)
def test_no_line_that_was_meant_to_hold_a_hash_vanishes(line):
    file = opened(f"{A}\n{line}")
    assert set(file) == {A}
    assert [number for number, _ in file.notes.near_misses] == [2]


@pytest.mark.parametrize("line", ["passkey=" + "d4" * 16, "magnet:?xs=http://u:d4d4@t/a?key=d4d4"])
def test_a_near_miss_repeats_no_secret(line):
    file = opened(f"{A}\n{line}")
    assert list(file) == [A]
    assert "d4d4" not in str(file.notes.near_misses)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_table_is_searched_for_the_order_of_its_dates(compress):
    rows = f"hash,date\n{A},02/01/2021\n" + f"{OTHER},\n" * 10_000 + f"{B},01/13/2021\n"
    assert days(opened(compress(rows.encode()))) == {A: "2021-02-01", OTHER: None, B: "2021-01-13"}


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_file_is_read_unless_it_is_cut_short(compress):
    content = compress(f"{A}\n{B}\n".encode())
    assert list(opened(content)) == [A, B]
    with pytest.raises(DamagedArchive, match="list is damaged"):
        list(opened(content[:-9]))


def days(file):
    """The day of each hash in a file."""
    return {
        infohash: seconds and str(datetime.fromtimestamp(seconds, UTC).date())
        for infohash, seconds, _ in file.sightings()
    }


@needs_samples
@pytest.mark.parametrize(
    ("name", "expected", "without_hash"),
    [
        ("cells-with-line-breaks.csv", ["2021-03-14", "2020-12-25"], [5]),
        ("torrents.csv", ["2020-04-29"] * 2, []),
        ("bitmagnet.ndjson", ["2020-04-29"], []),
        ("base64-dump.csv", ["2016-03-04"], []),
    ],
)
def test_the_sample_tables(name, expected, without_hash):
    file = opened((SAMPLES / "inputs" / name).read_bytes())
    assert (list(days(file).values()), file.notes.numbers) == (expected, without_hash)


@pytest.mark.parametrize(
    "content",
    [
        f'"Name, full",sha1,hash\n"a\n{OTHER}\n\nb",{OTHER},{A}\nb,{OTHER},{B}',
        f'"Name\nfull",notes,sha1,hash\na,,{OTHER},{A}\nb,,{OTHER},{B}',
        f'name,hash\n"12 Angry Men,{A}\n"Proper, quoted",{B}',
        f'name,hash\na,{A}\n"12 Angry Men,{B}',
        f"name,hash\nTide, The,{A}\n{B}",
        f"name,sha1,hash\na,{OTHER},{A}\nTide, The,{OTHER},{OTHER}\nb,{OTHER},{B},,",
        f"Name,Link,SHA1\na,magnet:?xt=urn:btih:{A},{OTHER}\nb,http://h/{B}.torrent,{OTHER}",
        f"name,sha1sum,url\na,{OTHER},magnet:?xt=urn:btih:{A}\nb,{OTHER},{B}",
        f'hash,name,notes\n{A},a,"Checksums:\n{OTHER},disc1.iso,700MB\nend"\n{B},b,',
        f"sep=;\nname;hash\na;{A}\nname;hash\nb;{B}",
        f'{{"sha1": "{OTHER}", "infoHash": "{A}"}}\n{{"md5": "{OTHER}"}}\n'
        f'{{"t": {{"hash": "{B}"}}}}',
    ],
)
def test_only_a_hashs_own_column_or_key_is_read(content):
    assert list(opened(content)) == [A, B]


def test_dates_that_never_show_their_order_are_left_out_and_named():
    file = opened(f"hash,date\n{A},01/02/2021\n{B},03/03/2021")
    assert days(file) == {A: None, B: "2021-03-03"}
    [note] = file.notes.take()
    assert "line 2: '01/02/2021' could have its day or its month first" in note


def test_every_line_without_a_hash_is_named():
    file = opened(f"Title\n{A}\n\nsee below\n# a comment\nthe end")
    assert list(file) == [A]
    assert file.notes.take() == ["list: 3 lines held no hash (first: line 1; also line 4, line 6)"]
    file = opened(f"{A}\n" + "words\n" * 200 + f"{B}\nend")
    assert list(file) == [A, B]
    assert file.notes.take()[0].endswith("also lines 3 to 201, line 203)")


@pytest.mark.parametrize(
    "content", [f"{A}\n#REF!", f"hash,n\n#N/A,a\n{A},b", f"n,hash\n#Alive,#REF!\nb,{A}"]
)
def test_a_spreadsheets_error_is_no_comment(content):
    file = opened(content)
    assert (list(file), file.notes.numbers) == ([A], [2])

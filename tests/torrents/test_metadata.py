import pytest
from hypothesis import given
from hypothesis import strategies as st

from infoant.torrents.metadata.envelope import NotATorrent, open_envelope
from infoant.torrents.metadata.parsing import UnreadableTorrent, read_metadata
from tests.support.torrents import Torrent, bencode, torrent, v2_torrent


def read(made):
    return read_metadata(open_envelope(made.data))


def test_the_hash_is_of_the_original_bytes_even_with_unsorted_keys():
    made = torrent(info={"a late key": 1})
    assert read(made).infohash == made.hash


@pytest.mark.parametrize("tail", [b"\n", b"\r\n<!-- served in 3 ms -->", b"\0" * 9])
def test_trailing_bytes_are_ignored(tail):
    made = torrent()
    assert open_envelope(made.data + tail).matches(made.hash)


@pytest.mark.parametrize("after", [b"e", b"e\n", b"8:url-list3:abce", b"8:encoding3:GBKe"])
def test_an_expected_hash_changes_nothing_that_is_read(after):
    made = torrent("电影".encode("gbk"), [("a/b", 1), ("c", 2)])
    data = made.data[:-1] + after
    plain = read_metadata(open_envelope(data))
    assert plain.infohash == made.hash
    assert read_metadata(open_envelope(data, made.hash)) == plain
    assert read_metadata(open_envelope(data, torrent().hash)) == plain


@pytest.mark.parametrize(
    "before",
    [
        b"8:encoding3:GBK",
        b"8:encoding3:GBK8:announce1:x",  # not sorted
        b"7:comment7:4:infod8:encoding3:GBK",
        b"1:ad4:infodee8:encoding3:GBK",
        b"8:encoding3:GBK8:encodingi1e",
        b"13:creation datei007e8:encoding3:GBK",
    ],
)
def test_an_expected_hash_finds_info_and_its_encoding_after_any_keys(before):
    made = Torrent(torrent("电影".encode("gbk")).info, outside=before)
    metadata = read_metadata(open_envelope(made.data, made.hash))
    assert (metadata.infohash, metadata.name) == (made.hash, "电影")


@pytest.mark.parametrize("entry", [b"1:xi" + b"9" * 50 + b"e", b"+1:x0000000001:y", b"1 :x0_1:y"])
def test_numbers_that_the_decoder_takes_do_not_hide_the_end_of_info(entry):
    made = Torrent(torrent("n").info[:-1] + entry + b"e")
    metadata = read_metadata(open_envelope(made.data[:-1] + b"8:url-list1:xe"))
    assert (metadata.infohash, metadata.name) == (made.hash, "n")


def test_a_negative_length_cannot_send_a_decoder_round_in_a_loop():
    made = Torrent(b"d1:ald0:0:ed-7:eee")
    with pytest.raises(UnreadableTorrent, match="info is not a valid dictionary"):
        read_metadata(open_envelope(made.data, made.hash))


def test_a_hash_of_more_than_the_info_dictionary_is_no_torrents():
    made = Torrent(torrent().info + b"4:more1:x")
    with pytest.raises(UnreadableTorrent, match="info is not a valid dictionary"):
        read_metadata(open_envelope(made.data, made.hash))


def test_a_huge_encoding_is_not_kept():
    made = torrent(outside={"encoding": "x" * 2**20})
    assert len(open_envelope(made.data, made.hash).encoding) < 100


def test_damage_outside_info_is_ignored():
    made = Torrent(torrent().info, outside=b"13:creation datei007e7:comment8:4:infode")
    assert open_envelope(made.data[:-1] + b"8:url-list99:cut").matches(made.hash)


@pytest.mark.parametrize(
    ("data", "what"),
    [
        (b"", "empty"),
        (b"\n<!doctype html>", "a web page"),
        (b"Not found", "not bencode"),
        (b"d3:fooi1ee", "without an info"),
        (torrent().data[:-30], "cut short"),
        (b"d4:infod1:ai0e-6:ee", "damaged"),  # sends the library's own decoder round in a loop
    ],
)
def test_what_is_not_a_torrent_is_named(data, what):
    with pytest.raises(NotATorrent, match=what):
        open_envelope(data)


def test_padding_is_left_out_and_a_symlink_has_no_size():
    files = [
        ("a", 5 * 2**40),
        {"attr": "p", "length": 9, "path": [".pad", "9"]},
        {"attr": "p", "length": 9},
        ("sub/_____padding_file_0_if you see this, please upgrade", 9),
        {"attr": "xl", "length": 9, "path": ["link"], "symlink path": ["a"]},
    ]
    assert read(torrent("n", files)).files == [("a", 5 * 2**40), ("link", 0)]


def test_v2_and_hybrid_torrents_have_both_hashes():
    files = [("a/b.txt", 1), ("c", 0)]
    only, hybrid = v2_torrent("n", files), v2_torrent("n", files, hybrid=True)
    assert (read(only).infohash, read(only).infohash_v2) == (only.hash_v2[:40], only.hash_v2)
    assert (read(hybrid).infohash, read(hybrid).infohash_v2) == (hybrid.hash, hybrid.hash_v2)
    assert read(only).files == read(hybrid).files == files


def test_a_full_v2_hash_must_match_in_full():
    made = v2_torrent("n", [("a", 1)])
    envelope = open_envelope(made.data)
    assert envelope.matches(made.hash_v2)
    assert envelope.matches(made.hash_v2[:40])
    assert not envelope.matches(made.hash_v2[:40] + "0" * 24)


@pytest.mark.parametrize(
    ("name", "twin", "encoding", "expected"),
    [
        ("长江".encode("gbk"), "长江源", "Big5", "长江源"),
        ("长江".encode("gbk"), None, "GBK", "长江"),
        ("朱镕基".encode("gbk"), None, "gb2312", "朱镕基"),
        ("猫である".encode("shift_jis"), None, "Shift_JIS", "猫である"),
        ("Война".encode("cp1251"), "", "windows-1251", "Война"),
        ("长江", None, "GBK", "长江"),
        ("长江".encode("gbk"), None, "x-gbk", "长江"),
        ("长江".encode("gbk"), None, "windows-936", "长江"),
        ("猫①".encode("cp932"), None, "Windows-31J", "猫①"),
        ("€裏".encode("cp950"), None, "Big5", "€裏"),
        ("café".encode("cp850"), None, "IBM850", "café"),
        (b"caf\xe9", None, None, r"caf\xe9"),
        (b"caf\xe9", None, "UTF-8", r"caf\xe9"),
        (b"caf\xe9", None, "no such thing", r"caf\xe9"),
        (b"caf\xe9", None, "zlib", r"caf\xe9"),
        (b"caf\xe9", None, "unicode_escape", r"caf\xe9"),
        (b"caf\xe9", None, b"\xff\0", r"caf\xe9"),
        ("a\0b", None, None, "ab"),
    ],
)
def test_names_are_decoded_without_guessing(name, twin, encoding, expected):
    metadata = read(torrent(name, info={"name.utf-8": twin}, outside={"encoding": encoding}))
    assert (metadata.name, metadata.files[0][0]) == (expected, expected)
    assert metadata.undecodable == ("\\x" in expected)


def test_the_declared_encoding_covers_names_that_are_utf8_by_chance_but_not_twins():
    twin = {"length": 1, "path": [b"?"], "path.utf-8": ["目录", "名"]}
    files = [("学习".encode("gbk"), 1), twin]
    metadata = read(torrent("长江".encode("gbk"), files, outside={"encoding": "GBK"}))
    assert [path for path, _ in metadata.files] == ["学习", "目录/名"]


def test_a_long_name_is_cut_between_characters():
    assert read(torrent("a" + "😀" * 3000)).name == "a" + "😀" * 999


def nested(depth):
    return {"x": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": None}, "name is missing"),
        ({"name": 5}, "name is not a string"),
        ({"length": None}, "length is missing"),
        ({"length": -1}, "length is negative"),
        ({"length": "5"}, "length is not an integer"),
        ({"length": 2**63}, "length does not fit in 64 bits"),
        ({"pieces": None}, "pieces is missing"),
        ({"piece length": 0}, "piece length is not positive"),
        ({"pieces": None, "meta version": 3}, "meta version is neither"),
        ({"pieces": None, "meta version": 2}, "file tree is missing"),
        ({"pieces": None, "meta version": 2, "file tree": {"a": 1}}, "neither file nor folder"),
        ({"files": []}, "files is empty"),
        ({"files": [1]}, "not a dictionary"),
        ({"files": [{"length": 1}]}, "path is missing"),
        ({"files": [{"length": 1, "path": [1]}]}, "not a string"),
        ({"deep": nested(150)}, "nested more than 100 deep"),
    ],
)
def test_one_broken_field_is_named(change, message):
    made = torrent(info=change)
    envelope = open_envelope(made.data)
    assert envelope.matches(made.hash)
    with pytest.raises(UnreadableTorrent, match=message):
        read_metadata(envelope)


def test_a_small_tree_that_spells_out_huge_paths_is_refused():
    with pytest.raises(UnreadableTorrent, match="64 MiB of paths"):
        read(v2_torrent("n", [(f"{'d' * 500_000}/{n}", 1) for n in range(200)]))


KEYS = st.sampled_from(
    [
        "name",
        "name.utf-8",
        "length",
        "files",
        "path",
        "path.utf-8",
        "attr",
        "file tree",
        "meta version",
        "private",
        "",
    ]
)
VALUES = st.recursive(
    st.integers(-1, 3) | st.integers() | st.binary(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


def assert_result_or_typed_error(data):
    try:
        metadata = read_metadata(open_envelope(data))
    except (NotATorrent, UnreadableTorrent):
        return
    assert 0 <= metadata.total_size < 2**63
    assert all(b"\0" not in text.encode() for text in (metadata.name, *dict(metadata.files)))


@given(st.dictionaries(KEYS, VALUES, max_size=4), VALUES)
def test_any_structure_gives_a_result_or_a_typed_error(change, encoding):
    info = {"name": "n", "length": 1, "piece length": 1, "pieces": b""} | change
    assert_result_or_typed_error(bencode({"encoding": encoding, "info": info}))


@given(
    st.integers(0, 330),
    st.integers(0, 8),
    st.binary(max_size=4) | st.sampled_from([b"-", b"e", b"d", b"9"]),
)
def test_any_damage_gives_a_result_or_a_typed_error(start, length, patch):
    tree = {"a": {"b": {"": {"length": 1}}}}
    info = {"file tree": tree, "meta version": 2, "pieces": b"x" * 20}
    data = torrent("n", [("a/b", 1), ("c", 2)], info=info, outside={"encoding": "GBK"}).data
    assert_result_or_typed_error(data[:start] + patch + data[start + length :])

import base64
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infoant.torrents.infohash import batch_items, batch_summary, magnet_link, parse_infohash

V1 = "c9e15763f722f23e98a29decdfae341b98d53056"
V2 = "caf1e1c30e81cb361b9ee167c4aa64228a7fa4fa9f6105232b28ad099f3a302e"
BASE32 = base64.b32encode(bytes.fromhex(V1)).decode()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (V1.upper(), V1),
        (BASE32, V1),
        (BASE32.lower(), V1),
        (V2.upper(), V2),
        (f"magnet:?dn=x&xt=urn:btih:{V1}&tr=http://t/abc", V1),
        (f"MAGNET:?XT=URN:BTIH:{BASE32}", V1),
        (f"magnet:?xt=urn%3Abtih%3A{V1}", V1),
        (f"magnet:?dn=x&amp;xt.1=urn:btih:{V1}", V1),
        (f"magnet:?xt=urn:btmh:1220{V2}", V2),
        (f"magnet:?xt=urn:btmh:1220{V2}&xt=urn:btih:{V1}", V1),
        (V1[:-1], None),
        (V1 + "0", None),
        (V1 + "\n", None),
        ("１" * 40, None),
        (f"magnet:?xt=urn:btih:{V1}0", None),
        (f"magnet:?xt=urn:sha1:{BASE32}", None),
    ],
)
def test_each_written_form_gives_lower_case_hex(text, expected):
    assert parse_infohash(text) == expected


def test_a_batch_counts_repeats_once_and_keeps_what_is_not_a_hash():
    batch = [f"{V1}\n\t{V1.upper()} oops", BASE32, V2[:40], V2]
    assert batch_items(batch) == [V1, "oops", V2]


def test_a_magnet_links_name_may_have_raw_spaces():
    batch = [f"magnet:?xt=urn:btih:{V1}&dn=Big Buck Bunny&tr=udp://t {V2}\noops"]
    assert batch_items(batch) == [V1, V2, "oops"]


@pytest.mark.parametrize(
    "text", ["magnet:?xt=urn:btih:12&tr=http://t/PASSKEY", "magnet:?tr=PASSKEY", "http://t/PASSKEY"]
)
def test_a_broken_link_loses_its_tracker(text):
    assert "PASSKEY" not in f"{batch_items([text])} {batch_summary([text])}"


def test_a_magnet_link_names_the_hashes_that_the_torrent_has():
    assert magnet_link(V1, None, "a&b") == f"magnet:?xt=urn:btih:{V1}&dn=a%26b"
    assert magnet_link(V2[:40], V2, "x") == f"magnet:?xt=urn:btmh:1220{V2}&dn=x"
    assert magnet_link(V1, V2, "x").count("xt=") == 2


@given(st.text() | st.from_regex(r"magnet:\?(xt=urn:bt[im]h:|%|&|\w{1,40}){0,6}", fullmatch=True))
def test_any_text_gives_a_hash_or_none(text):
    result = parse_infohash(text)
    assert result is None or re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", result)

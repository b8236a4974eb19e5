import gzip
import os

import pytest

from infoant.net.decoding import BadContent, Unreadable, inflated, peek_into_gzip

DATA = os.urandom(50_000)
PACKED = gzip.compress(DATA)


@pytest.mark.parametrize("between", [b"", b"\0\0\0"])
@pytest.mark.parametrize("after", [b"", b"\0", b"\r\n<!-- cached -->"])
def test_all_members_of_a_gzip_file_are_read(between, after):
    assert inflated(PACKED + between + PACKED + after, 2**20) == DATA * 2


def test_gzip_that_is_cut_short_or_damaged_is_refused():
    with pytest.raises(Unreadable, match="cut short"):
        inflated(PACKED[:-1], 2**20)
    with pytest.raises(BadContent, match="damaged"):
        inflated(PACKED[:-8] + bytes(8), 2**20)


def test_the_start_of_a_body_is_seen_through_two_layers_of_gzip():
    assert peek_into_gzip(gzip.compress(PACKED)[:8000], 4096)[:100] == DATA[:100]
    assert peek_into_gzip(b"<html>", 4096) is None

from datetime import UTC, datetime

import pytest

from infoant.core.errors import BadSetting
from infoant.torrents.hashfiles.geoip import open_geoip
from infoant.torrents.hashfiles.reader import HashLines
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.torrents.payloads import HashPayload, payloads_of
from tests.support.geoip import geoip_file

A = "c9e15763f722f23e98a29decdfae341b98d53056"
NOON = int(datetime(2013, 8, 1, 12, tzinfo=UTC).timestamp())
MIDNIGHT = NOON - 12 * 3600


@pytest.mark.parametrize(
    ("line", "time", "address"),
    [
        (f"Hash[{A.upper()}] Time#2013-08-01 12:00:00# ip:192.0.2.1:6881.1#", NOON, "192.0.2.1"),
        (f"Hash[{A}] Time#2013/8/1 12:00:00# ip:192.0.2.1#", NOON, "192.0.2.1"),
        (f"Hash[{A}] Time#20130801120000# ip:[2001:db8::1]:6881#", NOON, "2001:db8::1"),
        (f"2013-08-01T14:00:00.25+02:00 announce {A} from 192.0.2.1.", NOON, "192.0.2.1"),
        (f"[2013-08-01 07:00:00 -0500] {A}", NOON, None),
        (f'{{"ts": {NOON}000, "info_hash": "{A}", "ip": "::ffff:192.0.2.1"}}', NOON, "192.0.2.1"),
        (f"{NOON} {A}", NOON, None),
        (f"2013-08-01,{A}", MIDNIGHT, None),
        (f"{A},Show 2013.08.01 v1.2.3.4,{NOON}", None, None),
        (f"magnet:?xt=urn:btih:{A}&dn=2013-08-01T12:00&tr=udp://192.0.2.1:80", None, None),
        (f"Hash[{A}] Time#1970-01-01 00:00:05#", None, None),
        (f"Hash[{A}] Time#2013-13-41 12:00:00#", None, None),
        (f"{A},Some Tool 7.10.1.0,2013-08-01 12:00:00,192.0.2.1", None, "192.0.2.1"),
        (f"{A},2013-08-01 01:00:00 PM", NOON + 3600, None),
        (f"{A},2013-08-01 12:00 AM", NOON - 12 * 3600, None),
        (f"192.0.2.1 - - [01/Aug/2013:14:00:00 +0200] GET /{A}", NOON, "192.0.2.1"),
        (f"{A};01.08.2013 12:00", NOON, None),
        (f"{A} Regatta 2013-08-01 12:00 HD", None, None),
        (f"{A} Update: 2013-08-01 12:00", None, None),
        (f"1468006400,{A},Movie", None, None),
    ],
)
def test_a_line_gives_its_own_time_and_address(line, time, address):
    lines = HashLines("log")
    for _ in range(2):  # later lines take a shorter way
        assert lines.read(line.encode() + b"\r\n") == [(A, time, address)]
    assert Sighting.parse(str(Sighting(A, time, address))) == (A, time, address)


@pytest.mark.parametrize("moment", [NOON, "2013-08-01 12:00"])
def test_a_header_says_which_columns_hold_the_time_and_the_address(moment):
    (lines := HashLines("log")).read(b"version,infohash,time,ip\n")
    assert lines.read(f"7.1.1.0,{A},{moment},192.0.2.1\n".encode()) == [(A, NOON, "192.0.2.1")]


def test_addresses_become_countries_by_day(tmp_path):
    addresses = ["192.0.2.1", "192.0.2.2", "2001:db8::1", "203.0.113.1", "999.1.1.1", None]
    sightings = [Sighting(A, NOON + n, each) for n, each in enumerate(addresses)]
    totals = {"2013-08-01 NL": 2, "2013-08-01 BR": 1, "2013-08-01 ZZ": 2}
    countries = open_geoip(geoip_file(tmp_path))
    assert payloads_of(reversed(sightings), countries) == {A: HashPayload(None, NOON, totals)}
    assert payloads_of(sightings, None) == {A: HashPayload(None, NOON, None)}


def test_a_time_in_the_future_is_ignored():
    assert payloads_of([Sighting(A, 2**33)], None) == {A: HashPayload()}


@pytest.mark.parametrize("content", [b"", b"\x1f\x8b not unpacked"])
def test_a_file_that_is_no_mmdb_is_named(tmp_path, content):
    (path := tmp_path / "geo.mmdb").write_bytes(content)
    with pytest.raises(BadSetting, match=r"INFOANT_GEOIP: .*geo\.mmdb cannot be read"):
        open_geoip(path)

import pytest

from infoant.core.addresses import parse_address
from infoant.net.guards import Guard, is_public


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "224.0.0.1", "::1", "::", "fe80::1", "fc00::1", "fec0::1"),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::"),
    ],
)
def test_private_addresses_in_any_dress_are_not_public(address):
    assert not is_public(parse_address(address))


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_public_addresses_are_public(address):
    assert is_public(parse_address(address))


@pytest.mark.parametrize(
    ("entries", "host", "address", "allowed"),
    [
        ([], "db", "10.0.0.5", True),
        ([], "db", "127.0.0.1", True),
        ([], "db", "169.254.1.1", False),
        ([], "db", "::ffff:169.254.1.1", False),
        ([], "db", "fe80::1", False),
        (["10.0.0.0/8"], "db", "10.0.0.5", True),
        (["10.0.0.0/8"], "db", "127.0.0.1", False),
        (["DB.example.org"], "db.Example.org.", "10.0.0.5", True),
        (["*.example.org"], "db.example.org", "10.0.0.5", True),
        (["*.example.org"], "evilexample.org", "10.0.0.5", False),
    ],
)
def test_a_host_list_allows_only_what_it_names(entries, host, address, allowed):
    assert Guard.from_list("X", entries).allows(host, parse_address(address)) == allowed

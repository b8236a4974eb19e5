"""Pure functions: no node is started, and nothing is contacted."""

import pytest

from infoant.core.settings import Settings
from infoant.torrents.dht.network import DhtNetwork

ADDRESSES = {
    "loopback": "127.0.0.9",
    "private": "10.0.0.1",
    "link-local": "169.254.1.1",
    "public": "93.184.216.34",
}


@pytest.mark.parametrize(
    ("settings", "is_private", "allowed"),
    [
        ({"dht_bootstrap": "localhost:1, [::1]:2"}, True, "loopback"),
        ({"dht_bootstrap": "127.0.0.1:1, 192.168.0.2:2"}, True, "loopback private"),
        ({"dht_bootstrap": "", "dht_listen": "127.0.0.1:0"}, True, "loopback"),
        ({"dht_bootstrap": "", "dht_listen": "0.0.0.0:0"}, False, "public"),
        ({"dht_bootstrap": "127.0.0.1:1, 93.184.216.34:2"}, False, "public"),
        (
            {"dht_bootstrap": "93.184.216.34:2", "crawl_private": True},
            False,
            "loopback private public",
        ),
    ],
)
def test_what_a_node_may_contact(settings, is_private, allowed):
    reach = DhtNetwork.of(Settings(**settings))
    assert reach.is_private == is_private
    assert [name for name, address in ADDRESSES.items() if reach.allows(address)] == allowed.split()

import pytest
from werkzeug import Request

from infoant.api.access import Access
from infoant.core.settings import Settings

ACCESS = Access(
    Settings(masters="127.0.0.1, 10.1.0.0/16, 2001:db8::/32", trusted_proxies="10.9.9.0/24")
)
PROXY = "10.9.9.9"


def request(peer, headers):
    return Request.from_values("/soap", headers=headers, environ_base={"REMOTE_ADDR": peer})


@pytest.mark.parametrize(
    ("peer", "headers", "is_master"),
    [
        ("10.1.2.3", {}, True),
        ("::ffff:10.1.2.3", {}, True),
        ("10.2.0.1", {}, False),
        ("127.0.0.1", {"X-Forwarded-For": "10.1.2.3"}, False),
        ("127.0.0.1", {"X-Forwarded-Proto": "https"}, False),
        ("127.0.0.1", {"Forwarded": "for=10.1.2.3"}, False),
        ("127.0.0.1", {"X-Real-IP": "10.1.2.3"}, False),
        (PROXY, {}, False),
        (PROXY, {"X-Real-IP": "10.1.2.3"}, True),
        (PROXY, {"X-Real-IP": "192.0.2.1"}, False),
        (PROXY, {"X-Real-IP": "192.0.2.1", "X-Forwarded-For": "10.1.2.3"}, False),
        (PROXY, {"X-Real-IP": "10.9.9.1", "X-Forwarded-For": "10.1.2.3, 10.9.9.1"}, True),
        (PROXY, {"X-Forwarded-For": "10.1.2.3"}, True),
        (PROXY, {"X-Forwarded-For": "192.0.2.1, 10.1.2.3:5000, 10.9.9.1"}, True),
        (PROXY, {"X-Forwarded-For": "10.1.2.3, 192.0.2.1"}, False),
        (PROXY, {"X-Forwarded-For": "nonsense"}, False),
        (PROXY, {"Forwarded": 'For="[2001:db8::1]:80";proto=https'}, True),
        (PROXY, {"Forwarded": 'for=10.1.2.3;x=", for=192.0.2.1'}, False),
        (PROXY, {"Forwarded": "for=10.1.2.3", "X-Forwarded-For": "192.0.2.1"}, False),
        (PROXY, {"Forwarded": "for=192.0.2.1", "X-Forwarded-For": "10.1.2.3"}, False),
    ],
)
def test_only_a_trusted_proxy_may_say_who_is_calling(peer, headers, is_master):
    assert (ACCESS.identify(request(peer, headers)).master is not None) == is_master


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "out.example"},
        {"Forwarded": "proto=https;host=out.example"},
    ],
)
def test_only_a_trusted_proxy_may_say_where_the_service_is(headers):
    assert ACCESS.public_url(request(PROXY, headers)) == "https://out.example/soap"
    assert ACCESS.public_url(request("10.1.2.3", headers)) == "http://localhost/soap"


@pytest.mark.parametrize("header", ["Bearer b", "Basic !!!", "Basic YQ==", "nonsense"])
def test_a_malformed_token_is_a_wrong_one(header):
    caller = Access(Settings(tokens="a:b")).identify(
        request("127.0.0.1", {"Authorization": header})
    )
    assert (caller.master, caller.challenge) == (None, False)


@pytest.mark.parametrize(
    "headers", [{}, {"X-Forwarded-Proto": "https"}, {"X-Real-IP": "192.0.2.1"}]
)
def test_a_proxy_on_loopback_does_not_make_its_clients_local(headers):
    access = Access(Settings(trusted_proxies="127.0.0.1"))
    assert access.identify(request("127.0.0.1", headers)).master is None

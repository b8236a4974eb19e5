"""A small MMDB file, of the address ranges that are set aside for documentation."""

from mmdb_writer import MMDBWriter
from netaddr import IPSet

COUNTRIES = {
    "192.0.2.0/24": "NL",
    "198.51.100.0/24": "JP",
    "2001:db8::/32": "BR",
    "127.0.0.0/8": "AQ",
}


def geoip_file(folder):
    writer = MMDBWriter(ip_version=6, ipv4_compatible=True)
    for network, code in COUNTRIES.items():
        writer.insert_network(IPSet([network]), {"country": {"iso_code": code}})
    writer.to_db_file(str(path := folder / "countries.mmdb"))
    return path

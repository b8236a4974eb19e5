"""The command and the SOAP operation. What matches what is in catalogue/test_search.py."""

import csv
import json

import pytest
import zeep

from tests.support import wait_for
from tests.support.databases import new_name
from tests.support.torrents import torrent

FORMULA = '=HYPERLINK("x"),\x1b[31m film.mkv'


@pytest.fixture(scope="module")
def dbname(shared_embedded):
    service = shared_embedded
    batch = service.cache.add(torrent(FORMULA, size=2**40), torrent("长江 film hdtv.mkv"))
    service.crawl(batch, dbname=(name := new_name()))
    # The model reads the names in the background, and two searches must not fall on either side.
    wait_for(lambda: not service.rows("SELECT 1 FROM infoant_unparsed", dbname=name))
    return name


def test_the_command_prints_a_table_json_or_csv(service, dbname):
    def search(*arguments):
        return service.command("search", "--db", dbname, *arguments)

    [found] = json.loads(search("film", "-hdtv", "--json").stdout)
    assert found["name"] == FORMULA
    assert found["magnet"].startswith(f"magnet:?xt=urn:btih:{found['infohash']}&dn=%3D")
    table = search("film", "--order", "size", "--limit", "1")
    assert found["magnet"] in table.stdout
    assert "\x1b" not in table.stdout
    assert "--offset 1" in table.stderr
    [row] = csv.DictReader(search("--min-size", "1T", "--csv").stdout.splitlines())
    assert (row["name"][:12], row["magnet"]) == ("'=HYPERLINK(", found["magnet"])
    refused = search("--max-size", "big")
    assert (refused.returncode, "--max-size: is not a size" in refused.stderr) == (2, True)


def test_the_operation_takes_filters_and_pages(service, dbname):
    def search(query, name=dbname, **options):
        return service.soap.search("", 0, name, "", "", query, **options)

    first, second = search("film", order="size")
    assert (first.totalSize, first.hits, first.firstSeen.tzname()) == (2**40, 1, "+00:00")
    assert second.infohash in second.magnet
    assert search("江") == search("", language="zh") == search("mkv", maxSize=1000) == [second]
    assert search("film", order="size", offset=1, limit=1) == [second]
    assert search("film", until="2001-01-01") == []
    with pytest.raises(zeep.exceptions.Fault, match="there is no catalogue"):
        search("film", name="mistyped")
    assert not (service.folder / "data/catalogues/mistyped.sqlite3").exists()

"""Labels and Torznab's finer categories, through every interface."""

import csv
import json

import pytest
import requests
from lxml import etree

from tests.support import SAMPLES, needs_samples, wait_for
from tests.support.torrents import torrent

GB = 10**9
GOOD = "Harbour.S01E04.1080p.WEB.h264-GOOD"
FAKE = "Harbour.S01E04.1080p.WEB.h264-FAKE"
ADULT = "Harbour.23.08.14.Alex.Doe.XXX.720p.MP4-GRP"


@pytest.fixture
def made():
    return {
        GOOD: torrent(GOOD, [("episode.mkv", GB), ("More.url", 90)]),
        FAKE: torrent(FAKE, [("episode.mkv.lnk", GB), ("sample.mkv", GB // 50)]),
        ADULT: torrent(ADULT, [("a.mp4", GB)]),
    }


def offered(service, query):
    feed = etree.fromstring(requests.get(f"{service.base}/torznab/api?{query}").content)
    assert feed.tag == "rss", etree.tostring(feed)
    return sorted(feed.xpath("//item/title/text()"))


def test_labels_are_shown_and_filter_everywhere(serve, cache, made):
    service = serve(workers=1)
    service.crawl(cache.add(*made.values()))
    fake = made[FAKE].hash

    def exported(*options):
        lines = service.command("export", *options).stdout.splitlines()
        return {row["name"]: row["labels"] for row in map(json.loads, lines)}

    assert exported() == {GOOD: [], FAKE: ["suspicious"], ADULT: ["adult"]}
    assert list(exported("--label", "Adult")) == [ADULT]
    assert list(exported("--no-label", "adult", "--no-label", "suspicious")) == [GOOD]
    for command in ("export", "search"):
        output = service.command(command, "--csv", "--label", "suspicious").stdout
        assert [row["labels"] for row in csv.DictReader(output.splitlines())] == ["suspicious"]
    assert "suspicious" in service.command("show", fake).stdout
    assert "--label: is not a label's name" in service.command("search", "--label", "a%").stderr
    found = requests.get(f"{service.base}/api/v1/search?no_label=adult,suspicious").json()
    assert [each["name"] for each in found] == [GOOD]
    [found] = service.soap.search("", 0, "catalogue", "", "", "harbour", label=["suspicious"])
    assert (found.name, found.labels) == (FAKE, "suspicious")
    assert "<dd>suspicious</dd>" in requests.get(f"{service.base}/torrents/{fake}").text
    page = requests.get(f"{service.base}/search?label=adult").text
    assert (ADULT in page, GOOD in page) == (True, False)

    assert offered(service, "t=search") == offered(service, "t=search&q=harbour") == [GOOD]
    assert offered(service, f"t=search&q={fake}") == []
    assert offered(service, f"t=search&q={made[ADULT].hash}") == []
    assert offered(service, "t=search&label=suspicious&cat=6000,8000") == []
    assert offered(service, "t=search&cat=6000") == [ADULT]
    assert offered(service, "t=search&cat=5000,6000") == [ADULT, GOOD]


def test_skips_are_counted_by_cause_and_the_rules_can_be_tried(serve, cache, made, tmp_path):
    (tmp_path / "rules.yaml").write_text("labels: [{name: suspicious, action: skip}]")
    service = serve(workers=1, rules=tmp_path / "rules.yaml", max_files=2)
    long = [torrent("long", [(f"{n}.mp3", 1) for n in range(count)]) for count in (3, 4)]
    callback = service.crawl(cache.add(*made.values(), *long))
    causes = "Skipped: 2 with more files than INFOANT_MAX_FILES (2); 1 labelled suspicious"
    assert (callback["status"], callback["message"].endswith(causes)) == (0, True)
    reasons = {each.item: each.reason for each in service.soap.results(callback["sessionId"])}
    assert reasons[made[FAKE].hash] == "labelled suspicious"

    (tmp_path / "fake.torrent").write_bytes(made[FAKE].data)
    tried = service.command("rules", "test", tmp_path / "fake.torrent").stdout
    assert "poses as a video, a song or a book: episode.mkv.lnk" in tried
    assert "skipped: labelled suspicious" in tried
    assert "More.url (link files)" in service.command("rules", "test", made[GOOD].hash).stdout
    assert "give its .torrent file" in service.command("rules", "test", made[FAKE].hash).stderr

    (tmp_path / "rules.yaml").write_text(
        "labels: [{name: adult, action: skip}, {name: web, when: {name: web}}]"
    )
    before = service.rows("SELECT * FROM torrent")
    dry = service.command("reclassify", "--dry-run")
    assert f"{GOOD}: labels none → web\n" in dry.stdout
    assert f"{ADULT}: would be deleted, as it is labelled adult\n" in dry.stdout
    assert dry.stdout.endswith("2 torrents: 1 would change, 1 would be deleted\n")
    assert service.rows("SELECT * FROM torrent") == before
    service.command("reclassify", "--yes")
    assert service.rows("SELECT name, labels FROM torrent") == [{"name": GOOD, "labels": "web"}]


def test_categories_are_as_clients_ask_for_them(serve, cache):
    names = ["Tide.epub", "Tide.cbz", "Tide.m4b", "Tide.mp3", "Tide.flac", "Tide.jpg", GOOD]
    service = serve(workers=1)
    service.crawl(cache.add(*(torrent(name, size=GB) for name in names[:-1])))
    service.crawl(cache.add(torrent(GOOD, [("a.mkv", GB)])))
    for number, name in zip((7020, 7030, 3030, 3010, 3040, 8000), names, strict=False):
        assert offered(service, f"t=search&cat={number}") == [name]
    assert offered(service, "t=book&cat=7020,8010") == ["Tide.epub"]
    assert offered(service, "t=tvsearch&cat=5070") == []
    feed = requests.get(f"{service.base}/torznab/api?t=tvsearch&cat=5070&q=harbour").text
    assert GOOD in feed
    assert 'name="category" value="5070"' in feed


@needs_samples
def test_every_sample_query_finds_its_torrent(serve, cache):
    cases = list(map(json.loads, (SAMPLES / "inputs/queries.jsonl").read_text().splitlines()))
    service = serve(workers=1)
    for case in cases:
        name = case["raw_name"]
        is_pack = "." not in name
        files = [(f"{n}.mkv", GB) for n in range(3)] if is_pack else None
        case["hash"] = cache.add(torrent(name, files, size=GB))[0]
    service.crawl([case["hash"] for case in cases])
    wait_for(lambda: not service.rows("SELECT * FROM infoant_unparsed"))
    for case in cases:
        for query in case["found_by"]:
            assert case["raw_name"] in offered(service, query), query

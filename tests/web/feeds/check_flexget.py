"""FlexGet as a real client. Its environment is large, so only `make check-flexget` runs this."""

import subprocess
import sys
from pathlib import Path

import libtorrent
import yaml

from tests.support.feeds import EPISODE, FILM, KEY, ODD_FILM
from tests.support.indexes import magnetico_file
from tests.support.torrents import torrent

TRACKER = "udp://127.0.0.1:6969/announce"
FLEXGET = Path(sys.prefix, "share/flexget/bin/flexget")


def accepted(folder, task):
    """The titles that FlexGet accepts when it runs the task."""
    task |= {"disable": ["builtins"], "list_add": [{"yaml_list": str(folder / "accepted.yml")}]}
    (folder / "config.yml").write_text(yaml.safe_dump({"tasks": {"test": task}}))
    subprocess.run([FLEXGET, "-c", folder / "config.yml", "execute"], check=True)
    return [entry["title"] for entry in yaml.safe_load((folder / "accepted.yml").read_text())]


def test_it_finds_an_episode(indexer, tmp_path):
    torznab = {"url": f"{indexer.base}/torznab", "apikey": KEY, "searcher": "tv"}
    discover = {
        "what": [
            {
                "mock": [
                    {
                        "title": "Big Buck S01E02",
                        "series_name": "Big Buck",
                        "series_season": 1,
                        "series_episode": 2,
                    }
                ]
            }
        ],
        "from": [{"torznab": torznab}],
        "release_estimations": "ignore",
    }
    assert accepted(tmp_path, {"discover": discover, "accept_all": True}) == [EPISODE]


def test_it_reads_a_feed(indexer, tmp_path):
    task = {"rss": f"{indexer.base}/torznab/api?t=movie&apikey={KEY}", "accept_all": True}
    assert sorted(accepted(tmp_path, task)) == sorted([FILM, ODD_FILM])


def test_it_grabs_an_imported_episode_as_a_file(serve, cache, tmp_path):
    episode = torrent(EPISODE, size=2**24, info={"piece length": 2**24})
    service = serve(archive_dir=tmp_path / "archive", api_keys=KEY, magnet_trackers=TRACKER)
    known = [(episode.hash, EPISODE, [(EPISODE, 2**24)])]
    assert not service.command("import", magnetico_file(tmp_path / "old.db", known)).returncode
    service.crawl(cache.add(episode))
    (folder := tmp_path / "blackhole").mkdir()
    feed = f"{service.base}/torznab/api?t=tvsearch&apikey={KEY}"
    task = {"rss": feed, "accept_all": True, "download": str(folder)}
    assert accepted(tmp_path, task) == [EPISODE]
    [file] = folder.glob("*.torrent")
    loaded = libtorrent.load_torrent_file(str(file))
    assert (str(loaded.ti.info_hash()), loaded.trackers) == (episode.hash, [TRACKER])

"""FlexGet as a real client. Its environment is large, so only `make check-flexget` runs this."""

import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.feeds import EPISODE, FILM, KEY, ODD_FILM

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

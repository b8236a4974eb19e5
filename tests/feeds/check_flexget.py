"""FlexGet as a real client. Its environment is large, so only `make check-flexget` runs this."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.feeds import EPISODE, FILM, KEY, ODD_FILM

FLEXGET = Path(sys.prefix, "share/flexget/bin/flexget")


def accepted(folder, task):
    """The titles that FlexGet accepts when it runs the task."""
    task |= {"disable": ["builtins"]}
    (folder / "config.yml").write_text(yaml.safe_dump({"tasks": {"test": task}}))
    command = [FLEXGET, "-c", folder / "config.yml", "execute", "--dump", "accepted"]
    output = subprocess.check_output(command, text=True, env=os.environ | {"COLUMNS": "200"})
    assert not re.search("ERROR|CRITICAL", output), output
    return re.findall(r"^\s*title\s*:\s*(.*?)\s*$", output, re.MULTILINE)


def test_it_finds_an_episode(indexer, tmp_path):
    torznab = {"url": f"{indexer.base}/torznab", "apikey": KEY, "searcher": "tv"}
    discover = {
        "what": [{"next_series_episodes": True}],
        "from": [{"torznab": torznab}],
        "release_estimations": "ignore",
    }
    series = [{"Big Buck": {"begin": "S01E02", "quality": "720p"}}]
    assert accepted(tmp_path, {"discover": discover, "series": series}) == [EPISODE]


def test_it_reads_a_feed(indexer, tmp_path):
    task = {"rss": f"{indexer.base}/torznab/api?t=movie&apikey={KEY}", "accept_all": True}
    assert sorted(accepted(tmp_path, task)) == sorted([FILM, ODD_FILM])

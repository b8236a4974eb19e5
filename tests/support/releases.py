"""Judges release fields against the public samples."""

import json
import re

from infoant.core.stages import run_alone
from infoant.torrents.rules.release_model import model_release
from infoant.torrents.rules.releases import plain_release, with_files
from tests.support import SAMPLES
from tests.support.catalogues import RULES

FIELDS = ("title", "year", "season", "episode", "resolution")


def parse(name, files=()):
    """As the service does, in the end."""
    name = run_alone(RULES.describe(name, [(0, "a.pdf", 1)], 1)).name
    return plain_release(name, files) or with_files(model_release(name, files), files)


def samples():
    return [json.loads(line) for line in (SAMPLES / "releases.jsonl").read_text().splitlines()]


def is_right(case, release):
    return all(
        _plain(getattr(release, each)) == _plain(case[each]) for each in FIELDS if each in case
    )


def _plain(value):
    return re.sub(r"[\W_]", "", str(value).casefold())

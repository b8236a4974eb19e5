"""Uses a catalogue in this process, as the service's work does."""

import os
import time
import uuid
from pathlib import Path

from infoant.catalogue.pools import Catalogues
from infoant.rules import load_rules
from infoant.search.request import Search
from infoant.settings import Settings
from infoant.torrents.envelope import open_envelope
from infoant.torrents.reading import Reader
from infoant.torrents.store import TorrentStore
from infoant.util.addresses import ANYWHERE
from infoant.work import Item, Job

RULES = load_rules()


def pools(folder=None, **settings):
    return Catalogues(Settings(**settings), folder=folder or Path(os.devnull), guard=ANYWHERE)


def new_store(catalogue, archive=None):
    return TorrentStore(
        catalogue, Job(str(uuid.uuid4()), 1, time.time(), catalogue.target), archive
    )


def found(torrents, **settings):
    reader = Reader(RULES, Settings(**{"max_files": 0} | settings))
    return [
        reader.read(Item(0, position, each.hash), open_envelope(each.data), "test")
        for position, each in enumerate(torrents)
    ]


def store(catalogue, torrents, **settings):
    """As one job. Gives each torrent's outcome."""
    return [each.outcome for each in new_store(catalogue).store(found(torrents, **settings))]


def names(catalogue, text="", **options):
    """Of what a search finds."""
    return [each["name"] for each in Search.read(text, **options).run(catalogue).torrents]

"""Uses a catalogue in this process, as the service's work does."""

import os
import time
import uuid
from pathlib import Path

from infoant.api.search import Search
from infoant.catalogue.backfills import catch_up
from infoant.catalogue.layout import Layout
from infoant.catalogue.pools import Catalogues
from infoant.core.settings import Settings
from infoant.core.stages import run_alone
from infoant.jobs.work import Item, Job
from infoant.net.guards import ANYWHERE
from infoant.profiles.loading import ProfilesByMaster
from infoant.torrents.metadata.envelope import open_envelope
from infoant.torrents.reading import Reader
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.rules import load_rules
from infoant.torrents.storage.store import TorrentStore
from infoant.videos.checks import VideoTables
from infoant.videos.finder import Videos

RULES = load_rules()
OWN_VIDEOS = Videos(Layout(), None)


def pools(folder=None, **settings):
    return Catalogues(Settings(**settings), folder=folder or Path(os.devnull), guard=ANYWHERE)


def new_store(catalogue, archive=None):
    return TorrentStore(
        catalogue, Job(str(uuid.uuid4()), 1, time.time(), catalogue.target), archive
    )


def found(torrents, **settings):
    reader = Reader(RULES, Settings(**{"max_files": 0} | settings))
    return [
        run_alone(reader.read(Item(0, position, each.hash), open_envelope(each.data), "test"))
        for position, each in enumerate(torrents)
    ]


def store(catalogue, torrents, **settings):
    """As one job. Gives each torrent's outcome."""
    return [each.outcome for each in new_store(catalogue).store(found(torrents, **settings))]


def names(catalogue, text="", **options):
    """Of what a search finds."""
    return [each["name"] for each in Search.read(text, **options).run(catalogue).torrents]


def video_tables(folder=None, **settings):
    chosen = Settings(**settings)
    return VideoTables(chosen, pools(folder, **settings), ProfilesByMaster(chosen))


def backfill(catalogue, rules=RULES):
    catch_up(catalogue, Reclassifier(rules, None).backfills)

"""Says why torrents have the label `suspicious`, which the catalogue does not store."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from infoant.catalogue.catalogue import Catalogue
from infoant.core.stages import run_alone
from infoant.torrents.categories import SUSPICIOUS
from infoant.torrents.rules import Rules
from infoant.torrents.storage.stored import StoredTorrent, with_ids


class Suspicion(NamedTuple):
    """The condition that a torrent meets, and the path of the file that meets it."""

    why: str
    file: str | None = None


def suspicions(
    catalogue: Catalogue, rules: Rules, torrents: Sequence[dict[str, Any]]
) -> dict[int, Suspicion]:
    """Returns the cause for each of the torrents that is suspicious, by its id."""
    ids = [each["id"] for each in torrents if SUSPICIOUS in each["labels"]]
    stored = catalogue.read(partial(with_ids, ids=ids)) if ids else []
    return {each.id: _suspicion(rules, each) for each in stored}


def _suspicion(rules: Rules, torrent: StoredTorrent) -> Suspicion:
    described = run_alone(
        rules.describe(
            torrent.raw_name,
            torrent.raw_files,
            torrent.total_size,
            private=torrent.private,
            complete=False,
        )
    )
    met = described.labels.get(SUSPICIOUS)
    if not met:
        return Suspicion("it was labelled by earlier rules, or for a file that is not stored")
    return Suspicion(met.condition.in_words, met.file.path if met.file else None)

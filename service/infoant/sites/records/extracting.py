"""Makes a page's records with its profile, and says under which address they belong."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

from infoant.core.masking.records import RecordMask
from infoant.profiles.extraction import Mismatch, as_json
from infoant.profiles.headers import bare
from infoant.profiles.page import Page
from infoant.profiles.profile import Profile, ProfileMatch
from infoant.sites.anchors import Anchors
from infoant.sites.links import Link
from infoant.sites.page_links import PageLinks
from infoant.sites.records.keys import plain_address
from infoant.sites.records.merging import PageRecords

# After the host: nothing, or one folder such as /en or /shop, and perhaps an index file.
_HOME = re.compile(r"(/[^\W\d][\w-]{0,19}(?<!\d))??(?:/(?:index|default|home|main)(?:\.\w+)?)?")


class Records(NamedTuple):
    page: PageRecords
    mismatches: list[Mismatch]  # of the rows that lack a required field


def read_records(
    profile: Profile,
    page: Page,
    here: Link,
    anchors: Anchors,
    page_links: PageLinks,
    mask: RecordMask,
) -> Records:
    """Raises Mismatch if there is none."""
    reading, read = profile.best_match(page), page_links.reader(here.url)
    canonical = read(anchors.canonical) if anchors.canonical else None
    # A field has a link as it was written, or made absolute.
    torrents = {
        *page_links.torrents,
        *(link.url for link in map(read, page_links.torrents) if link),
    }
    rows = [mask.value(trial.values, torrents) for trial in reading.trials if not trial.missing]
    names = _names(reading, rows) if reading.is_list else [""]
    mismatches = [trial.mismatch for trial in reading.trials if trial.missing]
    is_trusted = canonical and _may_stand_for(canonical, here, is_list=reading.is_list)
    records = PageRecords(
        here.canonical,
        reading.nearest.name,
        dict(zip(names, map(as_json, rows), strict=True)),
        canonical.canonical if canonical and is_trusted else None,
        is_whole=not mismatches,
    )
    return Records(records, mismatches)


def _may_stand_for(canonical: Link, here: Link, *, is_list: bool) -> bool:
    """Sites wrongly name their home page on every page, and a list's first page on the others."""
    named, own = plain_address(canonical.canonical), plain_address(here.canonical)
    if named == own or bare(canonical.host) != bare(here.host):
        return named == own
    if is_list:
        return False
    home = _HOME.fullmatch(named.removeprefix(bare(canonical.host)))
    folder = bare(canonical.host) + (home[1] or "") if home else None
    return not (folder and (own == folder or own.startswith((f"{folder}/", f"{folder}?"))))


def _names(reading: ProfileMatch, rows: list[dict[str, Any]]) -> list[str]:
    """A row is known again by its first link, or else its first field, wherever it has moved."""
    fields = reading.version.fields
    key = next((name for name, field in fields.items() if field.type == "url"), next(iter(fields)))
    repeats: Counter[str] = Counter()
    names = []
    for row in rows:
        value = (
            plain_address(row[key])
            if fields[key].type == "url" and isinstance(row[key], str)
            else row[key]
        )
        name = json.dumps(row if value is None else value, default=str)
        repeats[name] += 1
        names.append(f"{name} {repeats[name]}")
    return names

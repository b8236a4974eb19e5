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

# The path of a home page: nothing, or one folder such as /en or /shop, and perhaps an index file.
_HOME = re.compile(r"(/[^\W\d][\w-]{0,19}(?<!\d))??(?:/(?:index|default|home|main)(?:\.\w+)?)?")


class Records(NamedTuple):
    """A page's records, and why some of its rows gave none."""

    page: PageRecords
    mismatches: list[Mismatch]  # One for each row that lacks a required field.


def read_records(
    profile: Profile,
    page: Page,
    here: Link,
    anchors: Anchors,
    page_links: PageLinks,
    mask: RecordMask,
) -> Records:
    """Reads a page's records with its profile. Raises Mismatch if it gives none."""
    match = profile.best_match(page)
    read = page_links.reader(here.url)
    canonical = read(anchors.canonical) if anchors.canonical else None
    # Links to torrents are masked more strictly. A field may hold one as it was written, or made
    # absolute, so both forms are listed.
    torrents = {
        *page_links.torrents,
        *(link.url for link in map(read, page_links.torrents) if link),
    }
    rows = [mask.value(trial.values, torrents) for trial in match.trials if not trial.missing]
    names = _names(match, rows) if match.is_list else [""]
    mismatches = [trial.mismatch for trial in match.trials if trial.missing]
    is_trusted = canonical and _may_stand_for(canonical, here, is_list=match.is_list)
    records = PageRecords(
        here.canonical,
        match.nearest.name,
        dict(zip(names, map(as_json, rows), strict=True)),
        canonical.canonical if canonical and is_trusted else None,
        is_whole=not mismatches,
    )
    return Records(records, mismatches)


def _may_stand_for(canonical: Link, here: Link, *, is_list: bool) -> bool:
    """Returns whether a page's rel=canonical URL can be believed.

    Some sites wrongly name their home page on every page, or a list's first page on the later ones.
    """
    named = plain_address(canonical.canonical)
    own = plain_address(here.canonical)
    if named == own or bare(canonical.host) != bare(here.host):
        return named == own
    if is_list:
        return False
    home = _HOME.fullmatch(named.removeprefix(bare(canonical.host)))
    folder = bare(canonical.host) + (home[1] or "") if home else None
    return not (folder and (own == folder or own.startswith((f"{folder}/", f"{folder}?"))))


def _names(match: ProfileMatch, rows: list[dict[str, Any]]) -> list[str]:
    """Returns a name for each row of a list, by which a later crawl finds it at any position.

    The name is the row's first link, or else its first field, with a number to tell repeats apart.
    """
    fields = match.version.fields
    key = next((name for name, field in fields.items() if field.type == "url"), next(iter(fields)))
    repeats: Counter[str] = Counter()
    names = []
    for row in rows:
        value = row[key]
        if fields[key].type == "url" and isinstance(value, str):
            value = plain_address(value)
        name = json.dumps(row if value is None else value, default=str)
        repeats[name] += 1
        names.append(f"{name} {repeats[name]}")
    return names

"""Makes a page's records with its profile, and says under which address they belong."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

from infoant.core.masking.records import RecordMask
from infoant.profiles.element_text import text_of
from infoant.profiles.extraction import Mismatch, NoRows, as_json
from infoant.profiles.headers import bare
from infoant.profiles.page import Page
from infoant.profiles.profile import Profile, ProfileMatch
from infoant.sites.links import Link
from infoant.sites.page_links import PageLinks
from infoant.sites.records.keys import plain_address
from infoant.sites.records.pages import PageRecords

# The path of a home page: nothing, or one folder such as /en or /shop, and perhaps an index file.
_HOME = re.compile(r"(/[^\W\d][\w-]{0,19}(?<!\d))??(?:/(?:index|default|home|main)(?:\.\w+)?)?")


class Records(NamedTuple):
    """A page's records, and why some of its rows gave none."""

    page: PageRecords
    mismatches: list[Mismatch]  # One for each row that lacks a required field.
    unreadable: list[Mismatch]  # One for each optional field whose text gave no value.


def read_records(
    profile: Profile,
    page: Page,
    here: Link,
    canonical_text: str,
    page_links: PageLinks,
    mask: RecordMask,
) -> Records:
    """Reads a page's records with its profile. Raises Mismatch if it gives none."""
    try:
        match = profile.best_match(page)
    except NoRows:
        name = f"{profile.name}/{profile.versions[0].name}"
        text = " ".join(text_of(page.root).split())
        return Records(PageRecords(here.canonical, name, {}, is_list=True, text=text), [], [])
    if match.is_list and page.is_tree_cut:
        raise Mismatch("each", "the page nests its tags too deeply for all its rows to be read")
    read = page_links.reader(here.url)
    canonical = read(canonical_text) if canonical_text and not match.is_list else None
    # Links to torrents are masked more strictly. A field may hold one as it was written, or made
    # absolute, so both forms are listed.
    torrents = {
        *page_links.torrents,
        *(link.url for link in map(read, page_links.torrents) if link),
    }
    rows = [mask.value(trial.values, torrents) for trial in match.trials if not trial.missing]
    names = _names(match, rows) if match.is_list else [""]
    mismatches = [trial.mismatch for trial in match.trials if trial.missing]
    unreadable = [
        Mismatch(field, f"{cause} in {trial.name}")
        for trial in match.trials
        for field, cause in trial.unreadable.items()
        if not trial.missing
    ]
    records = PageRecords(
        here.canonical,
        match.nearest.name,
        dict(zip(names, map(as_json, rows), strict=True)),
        is_list=match.is_list,
        canonical=canonical.canonical if canonical and _may_stand_for(canonical, here) else None,
        declared=profile.field_names,
    )
    return Records(records, mismatches, unreadable)


def _may_stand_for(canonical: Link, here: Link) -> bool:
    """Returns whether a page's rel=canonical URL can be believed.

    Some sites wrongly name their home page on every page.
    """
    named = plain_address(canonical.canonical)
    own = plain_address(here.canonical)
    if named == own or bare(canonical.host) != bare(here.host):
        return named == own
    home = _HOME.fullmatch(named.removeprefix(bare(canonical.host)))
    folder = bare(canonical.host) + (home[1] or "") if home else None
    return not (folder and (own == folder or own.startswith((f"{folder}/", f"{folder}?"))))


def _names(match: ProfileMatch, rows: list[dict[str, Any]]) -> list[str]:
    """Returns a name for each row of a list, by which a later crawl finds it on any page.

    The name is the row's first link, or else its first field, with a number to tell repeats apart.
    A link that several rows share, such as a seller's, names none of them.
    """
    fields = match.version.fields
    first = next(iter(fields))
    link = next((name for name, field in fields.items() if field.type == "url"), first)
    uses = Counter(str(row[link]) for row in rows)
    repeats: Counter[str] = Counter()
    names = []
    for row in rows:
        key = link if row[link] is not None and uses[str(row[link])] == 1 else first
        value = row[key]
        if fields[key].type == "url" and isinstance(value, str):
            value = plain_address(value)
        name = json.dumps(row if value is None else value, default=str)
        repeats[name] += 1
        names.append(f"{name} {repeats[name]}")
    return names

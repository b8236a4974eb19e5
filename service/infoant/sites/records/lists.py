"""Merges the rows of a list's page into the stored ones.

A row is known by its name on the whole site, so it keeps its key when it moves to another page.
Different rows may share a name. So a row from another page is taken for the same only if its fields
are equal, or if the crawl ends without finding it there: see judging.py.
"""

import json
from itertools import count

from infoant.sites.records.batch import Record, RecordBatch, are_equal
from infoant.sites.records.changes import ACCEPT_IT, apply_fields, lost_fields
from infoant.sites.records.holds import Change, Hold
from infoant.sites.records.keys import hash_of, plain_hash, site_of
from infoant.sites.records.pages import PageRecords, StoredPage


def name_hashes(page: PageRecords) -> list[str]:
    """Returns the `plain_hash` of each of a page's rows."""
    prefix = f"{site_of(page.url)} {page.profile.rpartition('/')[0]}"
    return [hash_of(f"{prefix} {name}") for name in page.fields]


def rows_of(batch: RecordBatch, url: str) -> list[Record]:
    """Returns the stored rows of a list's page.

    A row that no crawl has read since catalogue format 0008 has its page's `plain_hash`, and may
    lie under an address with a session id.
    """
    rows = (*batch.on_page(hash_of(url)), *batch.with_plain_hash(plain_hash(url)))
    return list({row.url_hash: row for row in rows if row.is_row}.values())


def hold_as_missing(batch: RecordBatch, records: list[Record], *, detour: str = "") -> None:
    """Notes that a page no longer has these records. Another page may yet prove to have them.

    `detour` is the hash of the address to which the page redirects for the time being, if it does.
    """
    for record in records:
        if not record.gone_at:
            batch.hold(record, Hold(Change.MISSING, target=detour))


def merge_list(batch: RecordBatch, page: PageRecords, shown_url: str) -> StoredPage:
    """Stores a page's rows. `shown_url` is its address with any keys masked."""
    page_hash = hash_of(page.url)
    own = {row.url_hash: row for row in (*rows_of(batch, page.url), *batch.on_page(page_hash))}
    unclaimed = {key: row for key, row in own.items() if not row.gone_at}
    is_doubtful = not (page.fields or batch.crawl.is_full)
    if is_doubtful and _are_still_shown(list(unclaimed.values()), page):
        refusal = (
            f"each: no match in {page.profile}, though the page still shows its rows; {ACCEPT_IT}"
        )
        return StoredPage(page_hash, refusals=(refusal,))
    by_fields = {row.fields: key for key, row in unclaimed.items() if row.is_row}
    refusals = []
    for position, (name, name_hash) in enumerate(zip(page.fields, name_hashes(page), strict=True)):
        fields = page.fields[name]
        namesakes = batch.with_plain_hash(name_hash)
        # The last of these is the key that catalogue format 0008 gave a row.
        own_keys = [
            by_fields.get(fields),
            *(row.url_hash for row in namesakes),
            hash_of(f"{page.url}#{name}"),
        ]
        before = next((unclaimed.pop(key) for key in own_keys if key in unclaimed), None)
        if not before:
            before = _from_elsewhere(namesakes, fields)
            if before and batch.is_confirmed(before):
                continue  # Two pages show it, and the other has come first.
        key = before.url_hash if before else _free_key(batch, name_hash)
        row = before or batch.new_record(key, page.profile, fields)
        if before and before.url != shown_url:
            row = row._replace(returned_at=batch.now)  # so that a mirror learns its new address
        row = row._replace(
            url=shown_url,
            read_from=None,
            position=position,
            page_hash=page_hash,
            plain_hash=name_hash,
        )
        refusals.append(apply_fields(batch, row, page, fields))
        doubtful = (each for each in namesakes if not (each.gone_at or batch.is_confirmed(each)))
        namesake = None if before else next(doubtful, None)
        if namesake:
            lost = lost_fields(namesake.fields, fields, page.declared)
            batch.hold(
                row, Hold(Change.NAMESAKE, page.profile, lost=lost, target=namesake.url_hash)
            )
    hold_as_missing(batch, list(unclaimed.values()))
    return StoredPage(page_hash, refusals=tuple(filter(None, refusals)))


def _from_elsewhere(namesakes: list[Record], fields: str) -> Record | None:
    """Returns the row of this name that has moved here unchanged, or else one that was gone."""
    equal = [row for row in namesakes if are_equal(row.fields, fields)]
    gone = [row for row in namesakes if row.gone_at]
    return min(equal or gone, key=lambda row: bool(row.gone_at), default=None)


def _free_key(batch: RecordBatch, name_hash: str) -> str:
    """Returns the key for a new row: its name's hash, or a numbered one if that is taken."""
    for number in count():
        key = hash_of(f"{name_hash} {number}") if number else name_hash
        if not batch.has_key(key):
            break
    return key


def _are_still_shown(rows: list[Record], page: PageRecords) -> bool:
    """Returns whether a page without rows still has the names of most of those that it had."""
    names = [_first_text(row.fields) for row in rows[:100]]
    shown = [name for name in names if name and name in page.text]
    return 2 * len(shown) > len(names)


def _first_text(fields: str) -> str:
    """Returns a row's first value that a reader would see as text, which a link is not."""
    texts = (each for each in json.loads(fields).values() if isinstance(each, str))
    return next(
        (each for each in texts if "://" not in each and not each.startswith("magnet:")), ""
    )

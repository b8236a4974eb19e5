"""Decides, at a crawl's end, on the changes that its pages have held back: see holds.py.

It works a few hundred records at a time, and may be run again after a crash.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from threading import Event

from sqlalchemy import Connection

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import page_record
from infoant.core.text import shorten
from infoant.net.fetcher import MAX_REDIRECTS
from infoant.sites.records.batch import Crawl, Record, RecordBatch, are_equal, first_value
from infoant.sites.records.changes import ACCEPT_IT, has_value, lost_fields
from infoant.sites.records.holds import REMOVALS, Change, Hold
from infoant.sites.records.keys import hash_of
from infoant.sites.records.survey import Survey
from infoant.sites.states import PageKind, read_states

_MANY = 3  # This many pages do not come to give the same fields by chance.
_MOST_LISTED = 1000

Field = tuple[str, str]  # a profile's name, and one of its fields


class Judge:
    """Judges one crawl's held changes. Afterwards it tells which records have failed."""

    def __init__(
        self, catalogue: Catalogue, crawl: Crawl, survey: Survey, stopped: Event, *, is_whole: bool
    ) -> None:
        self.failed = 0
        self.reasons: dict[str, str] = {}  # by the address of each of the first pages that failed
        self._catalogue = catalogue
        self._crawl = crawl
        self._survey = survey
        self._stopped = stopped
        self._is_whole = is_whole
        self._lost_fields: dict[Field, str] = {}  # each with the reason for refusing its loss
        self._same_fields: dict[str, str] = {}  # likewise, by the hash of the fields
        self._outages: dict[str, str] = {}  # likewise, by the profile whose pages are all gone

    def run(self) -> None:
        if not any(self._survey.held_records()):
            return
        self._find_shared_changes()
        self._each_held({Change.NAMESAKE}, self._judge_namesake)
        self._each_held({Change.FIELDS}, self._judge_fields)
        if self._same_fields:
            new = self._survey.live_records(page_record.c.first_seen >= self._crawl.began)
            for records in new:
                self._change(records, self._judge_new)
        self._is_whole &= not self.failed
        self._each_held({Change.MOVED, Change.REDIRECTED, Change.VARIANT}, self._judge_move)
        if not self._crawl.is_full:
            self._find_outages()
        self._each_held(REMOVALS, self._judge_removal)
        if self._is_whole and not self.failed:
            self._each_held({Change.MISSING}, self._judge_missing)

    def _find_shared_changes(self) -> None:
        """Finds the lost fields and the new values that too many records share."""
        losses: Counter[Field] = Counter()
        # For each new value, the different old values that it replaces. All are kept as hashes.
        replaced: defaultdict[str, set[str]] = defaultdict(set)
        examples = {}
        for records in self._survey.held_records():
            for record in records:
                hold = _hold_of(record)
                losses.update((_name_of(hold.profile), field) for field in hold.lost or ())
                if hold.fields and not record.is_row:
                    for old, new in zip(_parts(record.fields), _parts(hold.fields), strict=True):
                        key = hash_of(new)
                        replaced[key].add(hash_of(old))
                        if len(replaced[key]) > 1:
                            examples[key] = shorten(new, 100)
        if losses or examples:
            had, unanswered, total = self._count_fields()
            for field, lost in losses.items():
                # A record that gave no answer might have lost the field too.
                at_most = lost + unanswered[field]
                if at_most > 1 and 2 * at_most > had[field]:
                    share = f"{lost:,} of the {max(had[field], lost):,} records that had it"
                    self._lost_fields[field] = f"{field[1]}: lost by {share}"
            for key, example in examples.items():
                pages = len(replaced[key])
                if pages >= _MANY or 2 * pages > total:
                    self._same_fields[key] = f"{pages:,} pages suddenly give {example}"

    def _find_outages(self) -> None:
        """Finds the profiles whose pages are all gone or without rows at once, as in an outage.

        A shop that really removes all its products also removes the links to them, and its start
        pages still answer.
        """
        doubted = {Change.MISSING, *([Change.BROKEN] if self._is_whole else REMOVALS)}
        pages = {
            (_name_of(record.profile), record.page_hash)
            for records in self._survey.held_records()
            for record in records
            if _hold_of(record).change in doubted
        }
        removals = Counter(profile for profile, _ in pages)
        least = _MANY if self._is_whole else 2
        suspects = {profile: count for profile, count in removals.items() if count >= least}
        for records in self._survey.live_records(page_record.c.crawled_at >= self._crawl.began):
            for record in records:
                suspects.pop(_name_of(record.profile), None)
            if not suspects:
                break
        for profile, count in suspects.items():
            self._outages[profile] = (
                f"{count:,} pages of {profile} are gone at once, and none is left"
            )

    def _judge_removal(self, batch: RecordBatch, record: Record, _: Connection) -> str:
        cause = self._outages.get(_name_of(record.profile))
        if cause:
            return f"{cause}, so their records stay; {ACCEPT_IT}"
        batch.mark_gone(record)
        return ""

    def _count_fields(self) -> tuple[Counter[Field], Counter[Field], int]:
        """Counts the live records with each field, those of them without an answer, and all."""
        had: Counter[Field] = Counter()
        unanswered: Counter[Field] = Counter()
        total = 0
        for records in self._survey.live_records():
            for record in records:
                is_held = record.held_by == self._crawl.uuid and _hold_of(record).fields
                is_answered = is_held or record.crawled_at >= self._crawl.began
                if is_answered or not self._is_whole:
                    values = json.loads(record.fields)
                    fields = [
                        (_name_of(record.profile), name)
                        for name in values
                        if has_value(values, name)
                    ]
                    total += 1
                    had.update(fields)
                    unanswered.update(() if is_answered else fields)
        return had, unanswered, total

    def _judge_fields(self, batch: RecordBatch, record: Record, _: Connection) -> str:
        hold = _hold_of(record)
        lost = (self._lost_fields.get((_name_of(hold.profile), each)) for each in hold.lost or ())
        cause = self._why_shared(hold.fields) or next(filter(None, lost), "")
        if cause:
            return f"{cause}, so they keep their values; {ACCEPT_IT}"
        batch.accept(record, hold.profile, hold.fields)
        return ""

    def _why_shared(self, fields: str) -> str:
        """Returns the reason for refusing fields that many pages suddenly give, or ""."""
        reasons = (self._same_fields.get(hash_of(part)) for part in _parts(fields))
        return next(filter(None, reasons), "")

    def _judge_new(self, batch: RecordBatch, record: Record, _: Connection) -> str:
        """Takes back a new record that has the very fields which were refused for others."""
        cause = self._why_shared(record.fields)
        if cause:
            batch.remove(record.url_hash)
        return cause and f"{cause}, so this one is not stored; {ACCEPT_IT}"

    def _judge_move(self, batch: RecordBatch, record: Record, connection: Connection) -> str:
        """Merges a record into the one that its page leads to, or marks it gone, or refuses."""
        hold = _hold_of(record)
        target_hash, is_gone = _end_of_redirects(connection, hold.target)
        batch.load(page_record.c.url_hash, [target_hash])
        target = batch.get(target_hash)
        if target and not (batch.is_confirmed(target) and target.url_hash != record.url_hash):
            target = None
        # A page that has moved for good to a new address is the same, even with another title.
        is_renamed = (
            hold.change == Change.MOVED and target and target.first_seen >= self._crawl.began
        )
        if target and (is_renamed or first_value(target.fields) == first_value(record.fields)):
            if self._has_lost_field(record, target):
                # The new address has come on a bad night, so the record takes its values there.
                target = target._replace(fields=record.fields, profile=record.profile)
                target = target._replace(
                    held=Hold(Change.REFUSED).packed(), held_by=self._crawl.uuid
                )
                batch.put(target)
            _merge(batch, record, target)
        elif hold.change == Change.VARIANT:
            batch.put(record.released())
        elif is_gone:
            batch.hold(record, Hold(Change.BROKEN))
        elif self._crawl.is_full or (hold.change == Change.MOVED and self._is_whole):
            batch.mark_gone(record)
        else:
            return f"it redirects to a page without its record, which keeps its values; {ACCEPT_IT}"
        return ""

    def _has_lost_field(self, record: Record, target: Record) -> bool:
        """Returns whether `target` lacks a value of `record` that no record may lose this time."""
        lost = lost_fields(record.fields, target.fields, json.loads(record.fields))
        return any((_name_of(record.profile), name) in self._lost_fields for name in lost)

    def _judge_namesake(self, batch: RecordBatch, record: Record, _: Connection) -> str:
        """Decides whether a new row is an earlier one of its name, which has come to its page."""
        hold = _hold_of(record)
        batch.load(page_record.c.url_hash, [hold.target])
        earlier = batch.get(hold.target)
        batch.put(record.released())
        if not earlier or earlier.gone_at or batch.is_confirmed(earlier):
            return ""
        if earlier.held_by != self._crawl.uuid:
            # Its page has given no answer, so a later crawl must tell whether these are two rows.
            if not self._is_whole and earlier.page_hash in self._survey.start_of_page:
                batch.remove(record.url_hash)
            return ""
        if _hold_of(earlier).change != Change.MISSING:
            return ""
        batch.remove(record.url_hash)
        moved = earlier._replace(
            url=record.url,
            page_hash=record.page_hash,
            position=record.position,
            returned_at=batch.now,
        )
        batch.hold(moved, Hold(Change.FIELDS, record.profile, record.fields, hold.lost))
        return ""

    def _judge_missing(self, batch: RecordBatch, record: Record, connection: Connection) -> str:
        """Marks a row as gone, unless its page redirects for the time being to no list."""
        detour = _hold_of(record).target
        if detour and not self._crawl.is_full:
            target_hash, _ = _end_of_redirects(connection, detour)
            batch.load(page_record.c.page_hash, [target_hash])
            if not any(row.is_row for row in batch.on_page(target_hash)):
                return f"it redirects to a page without rows, so its own stay; {ACCEPT_IT}"
        return self._judge_removal(batch, record, connection)

    def _each_held(self, changes: Collection[Change], judge: "_Verdict") -> None:
        for records in self._survey.held_records():
            self._change([each for each in records if _hold_of(each).change in changes], judge)

    def _change(self, records: list[Record], judge: "_Verdict") -> None:
        """Applies `judge` to the records in one transaction, and notes those that it refuses."""

        def write(connection: Connection) -> list[tuple[Record, str]]:
            batch = RecordBatch(connection, self._crawl)
            batch.load(page_record.c.url_hash, [each.url_hash for each in records])
            # Another crawl may have written a record since it was read.
            current = (each for each in records if batch.get(each.url_hash) == each)
            refusals = [(each, judge(batch, each, connection)) for each in current]
            batch.save()
            return refusals

        for record, refusal in self._catalogue.write(write, self._stopped) if records else ():
            self.failed += bool(refusal)
            if refusal and len(self.reasons) < _MOST_LISTED:
                self.reasons.setdefault(record.read_from or record.url, refusal)


# Decides on one record, and returns why that has failed, or "".
_Verdict = Callable[[RecordBatch, Record, Connection], str]


def _merge(batch: RecordBatch, record: Record, target: Record) -> None:
    """Passes a record's history to the one at its new address."""
    batch.mark_merged(record)
    if record.first_seen < target.first_seen:
        is_same = are_equal(record.fields, target.fields)
        changed_at = min(record.changed_at, target.changed_at) if is_same else target.changed_at
        batch.put(
            target._replace(
                first_seen=record.first_seen, changed_at=changed_at, returned_at=batch.now
            )
        )


def _end_of_redirects(connection: Connection, url_hash: str) -> tuple[str, bool]:
    """Follows the remembered redirects. Returns the last page's hash, and whether that is gone."""
    for _ in range(MAX_REDIRECTS):
        state = read_states(connection, [url_hash]).get(url_hash)
        if not state:
            break
        if state.kind != PageKind.REDIRECT:
            return state.records_hash or url_hash, state.kind == PageKind.GONE
        url_hash = state.moved_to
    return url_hash, False


def _parts(fields: str) -> tuple[str, str]:
    """Returns what pages seldom share, as JSON: all of a record's fields, and its first alone."""
    first = next(iter(json.loads(fields).items()), None)
    if not first or first[1] is None:
        return fields, fields
    return fields, json.dumps(dict([first]), ensure_ascii=False)


def _hold_of(record: Record) -> Hold:
    assert record.held
    return Hold.unpacked(record.held)


def _name_of(profile: str) -> str:
    """Returns a profile's name without its version."""
    return profile.rpartition("/")[0]

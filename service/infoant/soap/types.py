"""The schema types of replies and of the callback, and how reports fill them."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from spyne import Boolean, ComplexModel, DateTime, Integer32, Integer64, Unicode, XmlAttribute

from infoant.catalogue.tables import RELEASE_NUMBERS, join_labels
from infoant.core.text import xml_safe
from infoant.jobs.ledger.progress import RECORD_COUNTS as _RECORD_COUNTS
from infoant.jobs.ledger.reports import ItemReport, JobReport
from infoant.jobs.work import Count, Outcome

NAMESPACE = "urn:infoant:crawl:1"
CALLBACK_NAMESPACE = "urn:infoant:callback:1"

# Mono leaves out an integer unless the schema requires it.
Int = Integer32(min_occurs=1, nillable=False)
Long = Integer64(min_occurs=1, nillable=False)
OptionalInt = Integer32(nillable=False)
OptionalLong = Integer64(nillable=False)
Text = Unicode(nillable=False)
Texts = Unicode(max_occurs="unbounded", nillable=False)
Longs = Integer64(max_occurs="unbounded", nillable=False)
Moment = DateTime(nillable=False)
Flag = Boolean(nillable=False)

Fields = list[tuple[str, Any]]

ITEM_FIELDS: Fields = [("item", Text), ("outcome", Text), ("reason", Text)]
COUNTS = ("total", "stored", "known", "skipped", "failed", "notFound", "retryable")
PAGE_COUNTS = ("pages", "pagesFailed")  # only for `discover`
RECORD_COUNTS = tuple(map(str, _RECORD_COUNTS))  # only for `discover`, with a profile for records


def record(name: str, fields: Fields, namespace: str = NAMESPACE) -> Any:
    """Returns a new complex type with these fields."""
    return type(ComplexModel)(
        name, (ComplexModel,), {"__namespace__": namespace, "_type_info": fields}
    )


def repeated(kind: Any) -> Any:
    """Returns a type that may occur any number of times."""
    return kind.customize(max_occurs="unbounded", nillable=False)


ItemResult = record("ItemResult", ITEM_FIELDS)
DatabaseCheck = record(
    "DatabaseCheck", [("status", Int), ("message", Text), ("cause", XmlAttribute(Unicode))]
)
Torrent = record(
    "Torrent",
    [
        *((name, Text) for name in ("infohash", "infohashV2", "magnet")),
        *((name, Text) for name in ("name", "category", "language")),
        ("totalSize", Long),
        ("fileCount", Int),
        ("hits", Int),
        ("firstSeen", Moment),
        ("lastSeen", Moment),
        # Attributes, since a client that was built on an earlier WSDL may refuse a new element.
        ("seeders", XmlAttribute(Integer32)),
        ("leechers", XmlAttribute(Integer32)),
        ("countedAt", XmlAttribute(DateTime)),
        *((name, XmlAttribute(Unicode)) for name in ("matchedFile", "kind", "title")),
        *((name, XmlAttribute(Integer32)) for name in (*RELEASE_NUMBERS, "total")),
        ("labels", XmlAttribute(Unicode)),
        ("verified", XmlAttribute(Boolean)),
    ],
)
JobStatus = record(
    "JobStatus",
    [
        ("state", Text),
        ("sessionId", Long),
        ("status", OptionalInt),
        ("jobId", Text),
        ("message", Text),
        *((name, Int) for name in COUNTS),
        ("failures", repeated(ItemResult)),
        *((name, OptionalInt) for name in PAGE_COUNTS),
        ("database", Text),
        ("acceptedAt", Moment),
        ("finishedAt", Moment),
        ("callbackAddr", Text),
        ("callbackState", Text),
        ("callbackAttempts", Int),
        ("callbackError", Text),
        *((name, XmlAttribute(Integer32)) for name in RECORD_COUNTS),  # as in Torrent
    ],
)


def item_values(item: ItemReport) -> dict[str, str]:
    """Returns the fields of an ItemResult."""
    return {"item": xml_safe(item.item), "outcome": item.outcome, "reason": xml_safe(item.reason)}


def torrent_values(torrent: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the fields of a Torrent, from a search's result."""
    release = torrent["release"] or {}
    return {
        **{name: torrent[name] for name in ("infohash", "magnet", "category", "language", "hits")},
        "infohashV2": torrent["infohash_v2"],
        "name": xml_safe(torrent["name"]),
        "totalSize": torrent["total_size"],
        "fileCount": torrent["file_count"],
        "firstSeen": torrent["first_seen"].replace(tzinfo=UTC),
        "lastSeen": torrent["last_seen"].replace(tzinfo=UTC),
        "seeders": torrent["seeders"],
        "leechers": torrent["leechers"],
        "countedAt": torrent["counted_at"] and torrent["counted_at"].replace(tzinfo=UTC),
        "matchedFile": torrent["matched_file"] and xml_safe(torrent["matched_file"]),
        "verified": torrent["verified"],
        "labels": join_labels(torrent["labels"]),
        "title": xml_safe(release["title"]) if release else None,
        **{name: release.get(name) for name in ("kind", *RELEASE_NUMBERS)},
    }


def callback_values(report: JobReport, failures: Sequence[ItemReport]) -> dict[str, Any]:
    """Returns the fields of a job's callback."""
    others = report.progress.others
    return {
        "sessionId": report.session_id,
        "status": report.status,
        "jobId": report.uuid,
        "message": xml_safe(report.progress.message),
        "total": report.progress.total,
        "stored": report.progress.counts[Outcome.STORED],
        "known": report.progress.counts[Outcome.KNOWN],
        "skipped": report.progress.counts[Outcome.SKIPPED],
        "failed": report.progress.failed,
        "notFound": report.progress.counts[Outcome.NOT_FOUND],
        "retryable": report.progress.retryable,
        "failures": [item_values(each) for each in failures],
        "pages": report.progress.pages[Outcome.STORED] if report.progress.has_pages else None,
        "pagesFailed": report.progress.pages_failed if report.progress.has_pages else None,
        **{name: others[name] if Count.RECORDS in others else None for name in RECORD_COUNTS},
    }


def status_values(report: JobReport, failures: Sequence[ItemReport] = ()) -> dict[str, Any]:
    """Returns the fields of a JobStatus."""
    return {
        "state": report.state.value,
        **callback_values(report, failures),
        "database": xml_safe(report.database),
        "acceptedAt": _moment(report.accepted_at),
        "finishedAt": _moment(report.finished_at),
        "callbackAddr": xml_safe(report.callback_url) or None,
        "callbackState": report.callback_state,
        "callbackAttempts": report.callback_attempts,
        "callbackError": xml_safe(report.callback_error) or None,
    }


def _moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None

"""The health check at `/healthz`, and Prometheus metrics at `/metrics`."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy.exc import SQLAlchemyError
from werkzeug import Request, Response

from infoant.api.access import CHALLENGE, Access
from infoant.core import events
from infoant.jobs.ledger.jobs import Ledger
from infoant.jobs.ledger.outcomes import FAILURES
from infoant.jobs.ledger.reports import Reports
from infoant.jobs.ledger.sources import Sources
from infoant.jobs.work import Outcome
from infoant.watches.reports import WatchReport

_ROOM_BYTES = 2**20
_STATUSES = [str(status) for status in sorted({0, *FAILURES.values()})]
COUNTERS = {
    "items": ("Items that have ended", "outcome", list(map(str, Outcome))),
    "jobs": ("Jobs that have finished", "status", _STATUSES),
    "callbacks": ("Tries to deliver a callback", "result", ["delivered", "retried", "abandoned"]),
    "chunks": ("Chunks whose worker was lost", "event", ["taken_over"]),
    "misses": ("Hashes kept for later tries", "event", ["queued", "found", "given_up", "dropped"]),
}
GAUGES = {
    "items": ("infoant_queue_items", "Items without an outcome"),
    "queued": ("infoant_queued_jobs", "Jobs not yet begun"),
    "running": ("infoant_running_jobs", "Jobs under way"),
    "callbacks": ("infoant_pending_callbacks", "Callbacks not yet acknowledged"),
    "misses": ("infoant_retry_queue_items", "Hashes that wait to be tried again"),
}
CLUSTER_GAUGES = {
    "nodes": ("infoant_live_nodes", "Nodes that have been heard from lately"),
    "broker": ("infoant_broker_up", "Whether this front reaches Redis"),
}
LABELLED_GAUGES = {
    "source": ("infoant_source_failing", "Whether its latest answers are bad", "source"),
    "watch": ("infoant_watch_failing", "Whether its last run or its jobs failed", "watch"),
    "run": ("infoant_watch_last_run_timestamp_seconds", "When its last run began", "watch"),
}


class Monitoring:
    """The handlers of both paths. It is also the Prometheus collector."""

    def __init__(
        self,
        ledger: Ledger,
        reports: Reports,
        access: Access,
        cluster: Callable[[], Mapping[str, int]],
        folders: Sequence[Path],
        watches: Callable[[], list[WatchReport]],
        sources: Sources,
    ) -> None:
        """The service must be able to write in `folders`."""
        self._folders = folders
        self._watches = watches
        self._sources = sources
        self._problem = ""
        self._checked_at = -1.0
        self._cluster = cluster
        self._ledger = ledger
        self._reports = reports
        self._access = access

    def health(self, _: Request) -> Response:
        """Returns 200 if the service can take jobs, or else 503 with the cause."""
        if time.monotonic() > self._checked_at + 1:  # no more often, since anyone may ask
            self._problem = self._find_problem()
            self._checked_at = time.monotonic()
        return Response(f"{self._problem}\n", 503) if self._problem else Response("ok\n")

    def _find_problem(self) -> str:
        """Returns why the data folder or the ledger cannot be written, or ""."""
        # Writing to the ledger would not reveal a full disk, since SQLite reuses its free pages.
        try:
            for folder in filter(Path.is_dir, self._folders):
                with tempfile.TemporaryFile(dir=folder) as trial:
                    trial.write(bytes(_ROOM_BYTES))
        except OSError as error:
            return f"the data folder cannot be written: {error.strerror}"
        try:
            self._ledger.check_writable()
        except SQLAlchemyError:
            return "the job ledger cannot be written"
        return ""

    def metrics(self, request: Request) -> Response:
        """Returns the metrics in Prometheus's text format, to masters only."""
        caller = self._access.identify(request)
        if caller.challenge:
            return Response("Send a token by HTTP Basic\n", 401, CHALLENGE)
        refusal = caller.refusal or self._access.browser_refusal(request)
        if refusal:
            events.auth_failed(ip=caller.address, cause=refusal)
            return Response(f"Refused: {refusal}\n", 403)
        try:
            return Response(generate_latest(self), content_type=CONTENT_TYPE_LATEST)
        except SQLAlchemyError:
            return Response("the job ledger cannot be read\n", 503)

    def collect(self) -> Iterator[Metric]:
        """Yields the metrics. They come from the ledger, so every process reports the same."""
        figures = self._reports.figures()
        for name, (meaning, label, values) in COUNTERS.items():
            family = CounterMetricFamily(f"infoant_{name}", meaning, labels=[label])
            for value in values:
                family.add_metric([value], figures[name][value])
            yield family
        for key, (name, meaning) in GAUGES.items():
            yield GaugeMetricFamily(name, meaning, figures["now"][key])
        for key, figure in self._cluster().items():
            yield GaugeMetricFamily(*CLUSTER_GAUGES[key], figure)
        failing = _labelled_gauge("source")
        for source in self._sources.reports():
            failing.add_metric([source.name], source.is_failing)
        yield failing
        watches = self._watches()
        if watches:
            yield from _watch_gauges(watches)


def _labelled_gauge(key: str) -> GaugeMetricFamily:
    name, meaning, label = LABELLED_GAUGES[key]
    return GaugeMetricFamily(name, meaning, labels=[label])


def _watch_gauges(watches: list[WatchReport]) -> Iterator[Metric]:
    failing = _labelled_gauge("watch")
    began = _labelled_gauge("run")
    for watch in watches:
        failing.add_metric([watch.name], bool(watch.error))
        began.add_metric([watch.name], watch.last.started_at or 0)
    yield from (failing, began)

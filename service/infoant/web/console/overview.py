"""The first page: throughput, the latest jobs, sources, and what the catalogue holds."""

import threading
import time
from collections import Counter
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from flask import Blueprint, abort, current_app, render_template, request, url_for
from flask.blueprints import BlueprintSetupState

from infoant.catalogue.tables import utc_now
from infoant.core.errors import DatabaseFault
from infoant.jobs.ledger.history import NODE, SOURCE, STEP_SECONDS
from infoant.jobs.ledger.job_filters import STATES, ended_in
from infoant.jobs.ledger.nodes import NodeReport
from infoant.torrents.storage.demand import demand_by_country
from infoant.torrents.storage.reads import count_kinds
from infoant.web.console.actions import Done, acts_once
from infoant.web.console.context import context, visible_master
from infoant.web.console.plot import PERIODS, Plot

pages = Blueprint("overview", __name__)

_LATEST_JOBS = 5
_DEMAND_DAYS = 30
_PAUSE_FACTOR = 20  # counting reads the whole catalogue, so it gets a twentieth of the time


class _Count(NamedTuple):
    """The catalogue's totals, or the reason why there are none."""

    kinds: dict[str, Counter[str]]
    problem: str = ""
    demand: Counter[str] | None = None


class _CatalogueCounts:
    """A cache of the catalogue's totals. The longer counting takes, the longer they are kept."""

    def __init__(self) -> None:
        self._counting = threading.Lock()
        self._latest = _Count({}, "still counting")
        self._due = 0.0

    def latest(self) -> _Count:
        """Returns the totals, counted again if that is due and no other thread is doing it."""
        if time.monotonic() >= self._due and self._counting.acquire(blocking=False):
            try:
                began = time.monotonic()
                self._latest = self._count()
                self._due = began + min((time.monotonic() - began) * _PAUSE_FACTOR, 120)
            finally:
                self._counting.release()
        return self._latest

    def _count(self) -> _Count:
        try:
            catalogue = context().catalogue()
            if not catalogue:
                return _Count({})
            since = utc_now().date() - timedelta(_DEMAND_DAYS)
            demand = catalogue.read(partial(demand_by_country, since=since))
            return _Count(catalogue.read(count_kinds), demand=demand)
        except DatabaseFault as error:
            return _Count({}, str(error))


@pages.record_once
def _begin(state: BlueprintSetupState) -> None:
    state.app.extensions["totals"] = _CatalogueCounts()


@pages.get("/")
def show() -> str:
    history = context().history
    reports = context().service.reports
    period = PERIODS.get(request.args.get("period", ""), PERIODS["10m"])
    count_jobs = partial(reports.count_jobs, master=visible_master())
    rates = _rates()
    return render_template(
        "overview.html",
        unfinished=count_jobs(STATES["unfinished"]),
        failed_jobs=count_jobs(STATES["failed"], ended_in("last_day")),
        owed=count_jobs(STATES["owed"]),
        rate=sum(rates.values()),
        demand_days=_DEMAND_DAYS,
        waiting=context().service.ledger.open_items(visible_master()),
        misses=reports.figures()["now"]["misses"],
        periods=PERIODS,
        plot=Plot.of(history, period),
        jobs=reports.jobs(master=visible_master(), limit=_LATEST_JOBS),
        sources=context().sources.reports(),
        answers=history.totals(SOURCE, period.start),
        totals=current_app.extensions["totals"].latest(),
        nodes=_nodes(rates),
        watches=context().watches() if visible_master() is None else [],
        broker_is_up=context().broker_is_up(),
    )


@pages.post("/watches/run")
@acts_once
def run_watch() -> Done:
    """Makes a watch run now."""
    watches = context().watches() if visible_master() is None else []
    named = [each for each in watches if each.name == request.form.get("name")]
    if not named:
        abort(404, "There is no such watch.")
    context().schedules.request(named[0].name)
    when = " again after its present run" if named[0].last.is_running else ""
    return Done(url_for("overview.show"), f"Asked the watch {named[0].name} to run{when}.")


def _rates() -> dict[str, float]:
    """Returns each node's items a second, over about the last minute."""
    now = time.time()
    start = (int(now) - 60) // STEP_SECONDS * STEP_SECONDS
    totals = context().history.totals(NODE, start)
    return {name: counts.total() / (now - start) for name, counts in totals.items()}


def _nodes(rates: dict[str, float]) -> list[tuple[NodeReport, float, int]] | None:
    """Returns each node with its rate and its items in the last hour, or None outside a cluster."""
    registry = context().registry
    if not registry:
        return None
    hour = context().history.totals(NODE, int(time.time()) - 3600)
    return [(each, rates.get(each.name, 0), hour[each.name].total()) for each in registry.nodes()]

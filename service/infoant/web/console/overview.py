"""The first page: throughput, the latest jobs, sources, and what the catalogue holds."""

import threading
import time
from collections import Counter
from typing import NamedTuple

from flask import Blueprint, current_app, render_template, request
from flask.blueprints import BlueprintSetupState

from infoant.catalogue.reads import count_kinds
from infoant.errors import DatabaseFault
from infoant.ledger.history import NODE, SOURCE, STEP_SECONDS
from infoant.ledger.nodes import NodeReport
from infoant.web.console.context import context, visible_master
from infoant.web.console.plot import PERIODS, Plot

pages = Blueprint("overview", __name__)

_LATEST_JOBS = 5
_PAUSE_FACTOR = 20  # counting reads the whole catalogue, so it gets a twentieth of the time


class _Count(NamedTuple):
    kinds: dict[str, Counter[str]]
    problem: str = ""


class _CatalogueCounts:
    def __init__(self) -> None:
        self._counting = threading.Lock()
        self._latest = _Count({}, "still counting")
        self._due = 0.0

    def latest(self) -> _Count:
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
            return _Count(catalogue.read(count_kinds) if catalogue else {})
        except DatabaseFault as error:
            return _Count({}, str(error))


@pages.record_once
def _begin(state: BlueprintSetupState) -> None:
    state.app.extensions["totals"] = _CatalogueCounts()


@pages.get("/")
def show() -> str:
    history, reports = context().history, context().service.reports
    period = PERIODS.get(request.args.get("period", ""), PERIODS["10m"])
    return render_template(
        "overview.html",
        now=reports.figures()["now"],
        periods=PERIODS,
        plot=Plot.of(history, period),
        jobs=reports.jobs(master=visible_master(), limit=_LATEST_JOBS),
        sources=history.sources(context().sources),
        answers=history.totals(SOURCE, period.start),
        totals=current_app.extensions["totals"].latest(),
        nodes=_nodes(),
        watches=context().watches() if visible_master() is None else [],
        broker_is_up=context().broker_is_up(),
    )


def _nodes() -> list[tuple[NodeReport, float, int]] | None:
    """In a cluster: each with its rate in the last minute, and its items in the last hour."""
    if not (registry := context().registry):
        return None
    start = (int(now := time.time()) - 60) // STEP_SECONDS * STEP_SECONDS
    minute, hour = (context().history.totals(NODE, since) for since in (start, int(now) - 3600))
    return [
        (each, minute[each.name].total() / (now - start), hour[each.name].total())
        for each in registry.nodes()
    ]

"""Checks what a master asks for, by SOAP or in the console, and takes it to the ledger."""

import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any
from urllib.parse import quote

from infoant.api.hashes import crawl_items, crawl_options, read_sightings
from infoant.api.permissions import Permissions
from infoant.api.search import Results, Search
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.target import Target
from infoant.core.addresses import http_parts, is_host
from infoant.core.errors import BadParameter, UsageError
from infoant.core.settings import Settings
from infoant.core.steps import run_blocking
from infoant.core.yamlfile import one_of, page
from infoant.jobs.ledger.job_filters import Condition, JobState, of_masters
from infoant.jobs.ledger.jobs import InSameTransaction, Ledger, Submission
from infoant.jobs.ledger.outbox import DeliveryState, join_credentials
from infoant.jobs.ledger.reports import GROUPS, PENDING, ItemReport, JobReport, Reports
from infoant.jobs.work import JobOptions, Kind, NewItem, Outcome
from infoant.net.errors import Miss
from infoant.net.guards import AddressRefused, Guard
from infoant.net.names import check_behind_proxy
from infoant.net.routes import proxy_for
from infoant.sites.items import start_items
from infoant.sites.scope import CrawlRequest
from infoant.torrents import crawl
from infoant.torrents.hashfiles.geoip import Countries
from infoant.torrents.infohash import MAX_BATCH, batch_items
from infoant.torrents.payloads import payloads_of
from infoant.videos import crawl as video
from infoant.videos.checks import Readiness, VideoTables

Login = tuple[str, str]


@dataclass(frozen=True)
class JobService:
    """The parts of the service that operations use."""

    ledger: Ledger
    reports: Reports
    catalogues: Catalogues
    videos: VideoTables
    permissions: Permissions
    kinds: Mapping[str, Kind[Any]]  # by lane
    callback_guard: Guard
    settings: Settings
    on_change: Callable[[], None]
    countries: Countries | None = None


@dataclass(frozen=True)
class Call:
    """The operations on jobs, as one master performs them.

    They raise BadParameter with the parameter's name in the WSDL.
    """

    service: JobService
    master: str

    def target(
        self, dbip: str, dbport: int, dbname: str, dbuser: str, dbpw: str, db_type: str
    ) -> Target:
        """Returns the database that SOAP's parameters name, with this master's own layout."""
        settings = self.service.settings
        target = Target.from_request(
            dbip, dbport, dbname, dbuser, dbpw, db_type, default_type=settings.db_type
        )
        own = settings.master.get(self.master)
        if own and target.host:
            return replace(target, table_prefix=own.table_prefix, db_schema=own.db_schema)
        return target

    def run(
        self,
        database: Target,
        infohashes: list[str],
        video_id: int | None,
        video_ids: list[int],
        session_id: int,
        timeout: int,
        callback: str,
        *,
        sightings: list[str],
        keep_trying: bool,
    ) -> None:
        """Accepts a job that fetches torrents by their hashes, or one that fills rows of videos."""
        payloads = payloads_of(read_sightings(sightings), self.service.countries)
        hashes = batch_items(chain(infohashes, payloads))
        if len(hashes) > MAX_BATCH:
            raise BadParameter("infohashes", f"holds more than {MAX_BATCH:,} items")
        if len(video_ids) > MAX_BATCH:
            raise BadParameter("videoIds", f"holds more than {MAX_BATCH:,} items")
        # Some toolkits send 0 for a number that was left out.
        if video_id or (video_id == 0 and not (hashes or video_ids)):
            video_ids = [video_id, *video_ids]
        if hashes and any(video_ids):
            parameter = "videoId" if video_id else "videoIds"
            raise BadParameter(parameter, "goes in place of infohashes, not with them")
        if not (hashes or video_ids):
            raise BadParameter("infohashes", "is empty, and there is no videoId")
        videos = [NewItem(video.LANE, str(each)) for each in dict.fromkeys(video_ids)]
        items = crawl_items(hashes, payloads) or videos
        options = crawl_options(payloads, keep_trying=keep_trying and bool(hashes))
        self.accept(
            Submission(self.master, session_id, items, database, timeout, callback, options)
        )

    def discover(
        self, database: Target, request: CrawlRequest, session_id: int, timeout: int, callback: str
    ) -> None:
        """Accepts a job that crawls sites."""
        options = request.job_options()
        items = start_items(request.start_urls, options)
        self.accept(
            Submission(self.master, session_id, items, database, timeout, callback, options)
        )

    def job(self, session_id: int) -> JobReport:
        """Returns this master's latest job with the session id."""
        for report in self.service.reports.jobs(self._own_jobs, session_id=session_id, limit=1):
            return report
        raise BadParameter("sessionId", f"you have no job {session_id}")

    def jobs(self, state: str, offset: int | None, limit: int | None) -> list[JobReport]:
        """Returns a page of this master's jobs, newest first."""
        chosen = one_of("state", state, list(JobState))
        start, size = page(offset, limit, usual=100, most=1000)
        return self.service.reports.jobs(
            self._own_jobs, state=JobState(chosen) if chosen else None, offset=start, limit=size
        )

    def items(
        self, job: JobReport, outcome: str, offset: int | None, limit: int | None
    ) -> list[ItemReport]:
        """Returns a page of a job's items, of one outcome or of all."""
        chosen = one_of("outcome", outcome, [*Outcome, *GROUPS, PENDING])
        start, size = page(offset, limit, usual=1000, most=10_000)
        return self.service.reports.items(job.id, chosen, offset=start, limit=size)

    def stop(self, job: JobReport, reason: str) -> None:
        """Cancels a job."""
        self.service.ledger.cancel(job.id, reason)
        self.service.on_change()

    def submit(
        self, database: Target, items: list[NewItem], session_id: int, options: JobOptions
    ) -> JobReport:
        """Accepts a job from the console, which has no callback, and returns it.

        If the session id has been used already, that job is returned and none is made.
        """
        options = options.copy()
        options["console"] = True
        self.accept(
            Submission(self.master, session_id, items, database, 0, "", options, is_once=True)
        )
        return self.job(session_id)

    def retry(self, job: JobReport, password: str, *, call_back: bool, login: Login) -> JobReport:
        """Returns a new job for a finished job's failed items. A second call returns the same one.

        It is a new job because a finished job's counts never change.
        """
        reports = self.service.reports
        if job.retried_as:
            return reports.job(job.retried_as)
        failed = reports.to_try_again(job.id, _hopeless(job)) if job.finished_at else []
        items = []
        for item in failed:
            retry_lane = self.service.kinds[item.lane].retry_lane
            items.append(NewItem(retry_lane, item.text) if retry_lane else item)
        if job.options.get("is_site_crawl"):
            # A site crawl downloads its torrent files before it fetches its magnet links' hashes.
            items = [item._replace(last=item.lane == crawl.LANE) for item in items]
        if not items:
            raise UsageError("this job has not finished with items that another try could mend")
        if call_back and (latest := self.job(job.session_id)).id != job.id:
            if latest.retry_of == job.id:  # the same request has just made that job
                return latest
            raise UsageError("a later job has this session id, so the master cannot be called back")
        if call_back and job.callback_state == DeliveryState.PENDING:
            raise UsageError(
                "this job's callback is still being delivered, and might arrive last. Wait until "
                "it has been, give it up, or retry without calling the master back"
            )
        session_id = job.session_id if call_back else new_session_id()
        callback = self._callback_of(job, login) if call_back else ""
        database = replace(job.target, password=password)
        options = job.options.copy()
        options.pop("is_retry", None)  # this one is the operator's, not a try of the waiting misses
        options.pop("notes", None)
        options["is_partial"] = True
        options.pop("own_settings", None)  # `accept` notes those of today
        self.accept(
            Submission(self.master, session_id, items, database, 0, callback, options, job.id)
        )
        return reports.job(reports.job(job.id).retried_as or self.job(session_id).id)

    def resend(self, job: JobReport, login: Login) -> None:
        """Queues a finished job's callback again. An owed one keeps its login unless given one."""
        if not (job.finished_at and job.callback_url):
            raise UsageError("this job has no callback to send")
        if job.callback_state == DeliveryState.PENDING and not any(login):
            address = self.service.ledger.callback_address(job.id)
        else:
            address = self._callback_of(job, login)
        self.service.ledger.resend(job.id, address)
        self.service.on_change()

    def search(self, database: Target, search: Search) -> Results:
        """Returns a search's results from a database that this master may read."""
        self.service.permissions.require(self.master, database, creating=False)
        return search.run_whole(self.service.catalogues.check(database, reading=True))

    def check_database(self, database: Target) -> Readiness:
        """Checks a database as `accept` does, and returns which jobs it is ready for."""
        self.service.permissions.require(self.master, database, creating=True)
        return self.service.videos.check_for_any_job(database, self.master)

    def accept(self, submission: Submission, also: InSameTransaction | None = None) -> None:
        """Checks a job's database and callback address, and records the job in the ledger.

        `also` runs in the same transaction.
        """
        if submission.timeout < 0:
            raise BadParameter("timeout", "is negative; give seconds, or 0 for no deadline")
        videos = self.service.kinds[submission.items[0].lane].needs_video_table

        def check() -> None:
            self.service.permissions.require(self.master, submission.database, creating=True)
            if videos:
                self.service.videos.check(submission.database, self.master)
            else:
                self.service.catalogues.check(submission.database)

        options = submission.options.copy()
        own = self.service.settings.master.get(self.master)
        if own and own.given:
            options["own_settings"] = sorted(own.given)
        callback = self._callback(submission.callback)
        checked = replace(submission, callback=callback, options=options)
        self.service.ledger.accept(checked, check, also)
        self.service.on_change()

    @property
    def _own_jobs(self) -> Condition:
        return of_masters(self.service.permissions.job_masters(self.master))

    def _callback_of(self, job: JobReport, login: Login) -> str:
        """Returns a job's callback address, with `login` in place of the one that was not kept."""
        address = self.service.ledger.callback_address(job.id)
        user, password = login
        if password and not user:
            raise UsageError("give the callback's user as well as its password")
        if not user:
            if job.callback_login:
                raise UsageError("the callback's user and password were not kept; give them again")
            return address
        return join_credentials(address, ":".join(quote(each, safe="") for each in login))

    def _callback(self, address: str) -> str:
        """Returns the address to call back, once it has been checked against the allowed hosts."""
        address = re.sub(r"\?wsdl=?$", "", address.strip(), flags=re.IGNORECASE)
        if not address:
            return ""
        parts = http_parts(address) if address.isprintable() else None
        host = parts and parts.hostname
        if not host or not is_host(host):
            problem = "is not an http(s) address (in a password, write / ? # as %2F %3F %23)"
            raise BadParameter("callbackAddr", problem)
        try:
            with suppress(OSError):  # a name that does not resolve yet is checked when it does
                if proxy_for(address):
                    run_blocking(check_behind_proxy(self.service.callback_guard, host))
                else:
                    self.service.callback_guard.resolve(host)
        except (AddressRefused, Miss) as refusal:
            raise BadParameter("callbackAddr", str(refusal)) from None
        return address


def count_to_retry(job: JobReport) -> int:
    """Returns how many of a job's failed items and pages another try could mend."""
    progress = job.progress
    hopeless = sum(progress.counts[each] for each in _hopeless(job)) + progress.refused
    return progress.failed + progress.pages_failed - hopeless - progress.pages[Outcome.INVALID]


def _hopeless(job: JobReport) -> tuple[Outcome, ...]:
    """Returns the outcomes that another try cannot change.

    A torrent that cannot be parsed never will be, whereas a video's page or profile may change.
    """
    return (Outcome.INVALID,) if job.lane == video.LANE else (Outcome.INVALID, Outcome.PARSE_ERROR)


def new_session_id() -> int:
    """Returns a random session id, for a caller that has no ids of its own."""
    return secrets.randbits(48)

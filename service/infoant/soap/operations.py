"""The service's operations. Their docstrings go into the WSDL, so are written for masters."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any

from spyne import Service, rpc

from infoant import __version__
from infoant.api.search import Search
from infoant.api.search_request import SearchRequest
from infoant.api.service import Call
from infoant.catalogue.errors import NotShared, OnlyForTorrents, Upgrading
from infoant.catalogue.target import Target
from infoant.core.errors import BadParameter, DatabaseUnusable
from infoant.core.text import xml_safe
from infoant.sites.scope import CrawlRequest
from infoant.soap.arguments import parameters_of, read_request
from infoant.soap.types import (
    DatabaseCheck,
    Flag,
    Int,
    ItemResult,
    JobStatus,
    Long,
    Longs,
    OptionalInt,
    OptionalLong,
    Text,
    Texts,
    Torrent,
    item_values,
    repeated,
    status_values,
    torrent_values,
)

ACCEPTED = 0
NOT_A_MASTER = -1
DATABASE_UNUSABLE = -2

OPEN_TO_ALL = frozenset({"version"})
ANSWER_WITH_CODES = frozenset({"run", "discover"})

# The order of these parameters is part of the WSDL. A name that is listed twice keeps its first
# place, which is how a model's fields come to stand on both sides of other parameters.
_DATABASE = {"dbip": Text, "dbport": Int, "dbname": Text, "dbuser": Text, "dbpw": Text}
_DISCOVER = {
    **_DATABASE,
    **parameters_of(CrawlRequest, "start_urls", "max_depth", "max_pages"),
    "sessionId": Long,
    "timeout": Int,
    "callbackAddr": Text,
    "dbType": Text,
    **parameters_of(CrawlRequest),
}
_LAST = parameters_of(SearchRequest, "label", "no_label", "verified")
_SEARCH = {
    **_DATABASE,
    **parameters_of(SearchRequest, "query"),
    "dbType": Text,
    # Clients may pass arguments by position, so each parameter keeps the place that it first had.
    **{name: kind for name, kind in parameters_of(SearchRequest).items() if name not in _LAST},
    "withTotal": Flag,
    **_LAST,
}


class Cause(StrEnum):
    """The causes that `checkDatabase` names for programs."""

    UPGRADING = "upgrading"
    VIDEOS = "videos"
    CATALOGUE = "catalogue"


_CAUSES: dict[type, Cause] = {Upgrading: Cause.UPGRADING, OnlyForTorrents: Cause.VIDEOS}


def _answer(submit: Callable[[], None]) -> int:
    """Runs `submit`, and returns the status code that `run` and `discover` answer with."""
    try:
        submit()
    except NotShared as error:
        raise BadParameter("dbip", f"is empty, but {error}") from None
    except DatabaseUnusable:
        return DATABASE_UNUSABLE
    return ACCEPTED


def _target(call: Call, arguments: dict[str, Any]) -> Target:
    """Returns the database that a call's arguments name."""
    return call.target(*(arguments[name] for name in (*_DATABASE, "dbType")))


class CrawlService(Service):
    """Each operation gets its caller's Call in place of `self`."""

    @rpc(_returns=Text)
    def version(call: Call) -> str:
        """The service's version. Anyone may call this."""
        return __version__

    @rpc(
        *_DATABASE.values(),
        Texts,
        Long,
        Int,
        Text,
        Text,
        OptionalLong,
        Longs,
        Flag,
        Texts,
        _returns=Int,
    )
    def run(
        call: Call,
        dbip: str,
        dbport: int,
        dbname: str,
        dbuser: str,
        dbpw: str,
        infohashes: list[str],
        sessionId: int,
        timeout: int,
        callbackAddr: str,
        dbType: str,
        videoId: int | None,
        videoIds: list[int],
        keepTrying: bool,
        sightings: list[str],
    ) -> int:
        """Starts a job that catalogues a batch of torrents, and answers at once.

        Answers: 0, accepted and on disk; -1, the caller is not a master; -2, the database cannot
        be reached or used (checkDatabase says why). Any other mistake is a Client fault that names
        the parameter. A full queue is the fault Server.Busy.

        dbip, dbport, dbname, dbuser, dbpw, dbType: where the results go. An empty dbip means the
        embedded catalogue dbname, whose name has letters, digits, _ and -; dbuser and dbType are
        then empty too. dbType is mssql, postgresql or mysql, and by default the operator's choice.
        A dbport of 0 is the type's usual port. SQL Server takes HOST\\INSTANCE and DOMAIN\\NAME.

        infohashes: up to 100,000, each as 40 or 64 hex digits, 32 base32 characters or a magnet
        link. One element may hold several, apart by white space. Repeats count once. A malformed
        one ends as invalid, and the others go on. 40 digits match a SHA-1, or a SHA-256's start.

        sessionId: the master's id for the job.

        timeout: the seconds for the whole job, from its acceptance, or 0 for no deadline.

        callbackAddr: the http(s) address to call at the end, or empty. A trailing ?wsdl is dropped,
        and user:password@ is sent as HTTP Basic.

        videoId, videoIds: in place of infohashes, up to 100,000 rows of the table of videos. Each
        is filled from the page at its url.

        keepTrying: after the job, try its not_found and retryable hashes again in the background.

        sightings: up to 200,000 more hashes, each with a time, an IP address or both, as in
        "HASH 2024-05-31T18:00:00Z 192.0.2.1". An earlier time sets first_seen, and an address
        counts in the table demand.

        The callback's status: 0, all went well; -1, a torrent could not be fetched in time; -2, an
        item was not a hash or could not be read; -3, a write failed; -4, cancelled.
        """
        database = call.target(dbip, dbport, dbname, dbuser, dbpw, dbType)
        return _answer(
            lambda: call.run(
                database,
                infohashes,
                videoId,
                videoIds,
                sessionId,
                timeout,
                callbackAddr,
                sightings=sightings,
                keep_trying=bool(keepTrying),
            )
        )

    @rpc(*_DISCOVER.values(), _args=list(_DISCOVER), _returns=Int)
    def discover(
        call: Call, sessionId: int, timeout: int, callbackAddr: str, **arguments: Any
    ) -> int:
        """Starts a job that crawls sites, feeds and sitemaps. It answers and calls back as run.

        It goes level by level from up to 1,000 startUrls, which are depth 0, on their hosts and any
        that they redirect to. Without maxDepth and maxPages it takes the whole site, or 2 levels
        from a feed, and fails at 100,000 pages. A maxPages of 0 is no limit. The callback's counts
        are of torrents, with pages and pagesFailed added.

        allow and deny are regular expressions that are searched for in each link. If there is any
        allow, a page must match one, so allow the list pages too. Nothing that matches a deny is
        fetched. Start pages are exempt from both.

        Status 0 means that the crawl was whole. With strict false, only the start pages affect it.
        sitemaps: also take the sitemaps that robots.txt names. full: read every page, even if it
        has not changed, and accept what the site says now.
        """
        database = _target(call, arguments)
        request = read_request(CrawlRequest, arguments)
        return _answer(lambda: call.discover(database, request, sessionId, timeout, callbackAddr))

    @rpc(*_DATABASE.values(), Text, _returns=DatabaseCheck)
    def checkDatabase(
        call: Call, dbip: str, dbport: int, dbname: str, dbuser: str, dbpw: str, dbType: str
    ) -> dict[str, Any]:
        """Tries a database as run does, and makes its tables. Gives status 0, or -2 with the cause
        in message. A table of videos whose columns or mapping do not fit gives -2 too.

        The attribute cause is upgrading while its schema is being migrated, so that a later call
        will work. It is videos if only its table of videos is at fault, and catalogue if the login
        is ready for video jobs alone.
        """
        database = call.target(dbip, dbport, dbname, dbuser, dbpw, dbType)
        try:
            readiness = call.check_database(database)
        except DatabaseUnusable as error:
            message = xml_safe(f"{database}: {error}")
            cause = _CAUSES.get(type(error))
            return {"status": DATABASE_UNUSABLE, "message": message, "cause": cause}
        if readiness.videos_problem:
            message = f"{database} is ready, but not for videoId: {readiness.videos_problem}"
            return {"status": ACCEPTED, "message": xml_safe(message), "cause": Cause.VIDEOS}
        if readiness.catalogue_problem:
            message = (
                f"{database} is ready for videoId, but not for torrents or sites: "
                f"{readiness.catalogue_problem}"
            )
            return {"status": ACCEPTED, "message": xml_safe(message), "cause": Cause.CATALOGUE}
        return {"status": ACCEPTED, "message": xml_safe(f"{database} is ready")}

    @rpc(*_SEARCH.values(), _args=list(_SEARCH), _returns=repeated(Torrent))
    def search(call: Call, withTotal: bool, **arguments: Any) -> list[dict[str, Any]]:
        """Finds torrents whose names and paths hold all the words and "quoted phrases" of query,
        and no -word. The last word may be unfinished, and OR gives a choice. A hash or a magnet
        link finds its torrent, and an empty query finds all.

        kind (film or series), year, season, episode and resolution (such as 1080) choose among
        videos. withTotal gives each result a total: the number of matches, up to 1001 for any more.
        A result has every label that is given, such as adult, and no noLabel. verified chooses
        the torrents that were checked against their hash, or those that were only imported.

        minSize and maxSize are bytes; 0 is no limit. since and until are ISO 8601 dates or times
        that bound firstSeen. order is relevance (the default), newest, size, hits or seeders. limit
        is 20 unless given, and 1,000 at most. A database that cannot be read is the fault
        Server.Database, and an index that is still being built is Server.Busy.
        """
        search = Search.of(read_request(SearchRequest, arguments))
        results = call.search(_target(call, arguments), search)
        total = {"total": results.total if withTotal else None}
        return [torrent_values(each) | total for each in results.torrents]

    @rpc(Long, _returns=JobStatus)
    def status(call: Call, sessionId: int) -> dict[str, Any]:
        """How the master's latest job with this id stands: its state (queued, running or
        finished), the callback's fields, and its database. status is absent until it has finished.
        callbackState is none, waiting, pending, delivered or abandoned, and callbackAddr is only
        the origin of the address.
        """
        report = call.job(sessionId)
        return status_values(report, call.service.reports.failures(report))

    @rpc(Text, OptionalInt, OptionalInt, _returns=repeated(JobStatus))
    def jobs(call: Call, state: str, offset: int | None, limit: int | None) -> list[dict[str, Any]]:
        """The master's own jobs, newest first, without their failures. state is queued, running,
        finished, or empty for all. limit is 100 unless given, and 1,000 at most.
        """
        return [status_values(report) for report in call.jobs(state, offset, limit)]

    @rpc(Long, Text, OptionalInt, OptionalInt, _returns=repeated(ItemResult))
    def results(
        call: Call, sessionId: int, outcome: str, offset: int | None, limit: int | None
    ) -> list[dict[str, str]]:
        """A job's items in the batch's order, each with its outcome and reason. outcome picks one
        outcome, or failed, retryable or pending; empty picks all. limit is 1,000 unless given, and
        10,000 at most.
        """
        return list(map(item_values, call.items(call.job(sessionId), outcome, offset, limit)))

    @rpc(Long, _returns=Int)
    def cancel(call: Call, sessionId: int) -> int:
        """Stops a job, whose callback then carries -4. A job that has finished stays as it is.
        Answers 0.
        """
        call.stop(call.job(sessionId), "cancelled by its master")
        return ACCEPTED

"""A site profile: for a pattern of addresses, the versions of its page and their fields."""

import hashlib
import time
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import urlsplit

import regex
from lxml.etree import _Element as Element
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, model_validator
from pydantic import Field as Constraint

from infoant.net.fetcher import host_of
from infoant.profiles.extraction import Extraction, Mismatch, NoRows
from infoant.profiles.fields import EXPRESSION_SECONDS, Field, FieldType, LocaleTag, NoMatch
from infoant.profiles.headers import Headers, bare, host_pattern, is_named
from infoant.profiles.page import Page

VIDEO_COLUMNS: dict[str, FieldType] = {
    "page_title": "text",
    "description": "text",
    "duration_s": "duration",
    "upload_date": "date",
    "uploader": "text",
    "thumbnail_url": "url",
    "view_count": "int",
    "tags": "text",
}
MAX_ROWS = 10_000

_ALSO_FITS = {("int", "duration"), ("text", "url"), ("datetime", "date")}
_ROWS_SECONDS = 30

Name = Annotated[str, Constraint(min_length=1, max_length=100)]


def url_pattern(text: object) -> regex.Pattern[str]:
    """Compiles a user's pattern for addresses. Raises ValueError."""
    if not isinstance(text, str):
        raise ValueError("needs one pattern, in single quotes")
    try:
        return regex.compile(text)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a valid pattern: {error}") from None


def _selector(given: object) -> object:
    """Turns `each`, which may be a bare string of CSS or XPath, into a Field's settings."""
    if isinstance(given, str):
        return {"xpath" if given.startswith(("/", "./", "(")) else "css": given}
    if isinstance(given, dict) and given.keys() - {"css", "xpath"}:
        raise ValueError("needs only a selector: css or xpath")
    return given


def _condition(given: object) -> object:
    """Turns `gone`, which may be a bare string of CSS or XPath, into a Field's settings."""
    if not isinstance(given, dict):
        return _selector(given)
    if given.keys() - {"css", "xpath", "regex"}:
        raise ValueError("needs only css, xpath or regex")
    return given


Selector = Annotated[Field | None, BeforeValidator(_selector)]
Condition = Annotated[Field | None, BeforeValidator(_condition)]


class Trial(NamedTuple):
    """The result of trying one version of a profile on a page, or on one row of it."""

    name: str
    values: dict[str, Any]
    problems: dict[str, str]
    missing: list[str]  # the required fields among the problems
    absent: frozenset[str] = frozenset()  # those of the problems where no selector matched

    @property
    def unreadable(self) -> dict[str, str]:
        """The problems of the fields that found a text, and could not read it."""
        return {name: cause for name, cause in self.problems.items() if name not in self.absent}

    @property
    def distance(self) -> tuple[bool, int, int]:
        """A sort key that puts a match first, and then the trial that has found the most."""
        return bool(self.missing), len(self.absent) - len(self.values), len(self.missing)

    @property
    def mismatch(self) -> Mismatch:
        return Mismatch(self.missing[0], f"{self.problems[self.missing[0]]} in {self.name}")


class Version(BaseModel):
    """One layout of a site's page, and the fields that it has."""

    model_config = ConfigDict(extra="forbid")

    name: Name
    """The version's name, which is stored with what it has read."""
    each: Selector = None
    """The selector of a list's rows, in place of the profile's."""
    fields: Annotated[dict[Name, Field], Constraint(min_length=1)]
    """The fields, by their names. A record's first field counts as its name."""
    _upload_time: Field | None = None  # Reads a video's untyped `upload_date` with its time.

    def uploaded_at(self, page: Page) -> datetime | None:
        """Returns the time that goes with an untyped `upload_date`, if it can be read."""
        with suppress(ValueError):
            return self._upload_time.read(page) if self._upload_time else None
        return None

    def trial(self, profile: str, page: Page, within: Element | None = None) -> Trial:
        """Reads every field from a page, or `within` one row.

        If no field is required, at least one must match.
        """
        trial = Trial(f"{profile}/{self.name}", {}, {}, [])
        absent = set()
        for name, field in self.fields.items():
            try:
                trial.values[name] = field.read(page, within)
            except ValueError as error:
                trial.values[name] = None
                trial.problems[name] = str(error)
                if isinstance(error, NoMatch):
                    absent.add(name)
        required = [name for name, field in self.fields.items() if field.required]
        nothing_matched = len(trial.problems) == len(self.fields)
        trial.missing.extend(
            name
            for name in trial.problems
            if name in required or (nothing_matched and not required)
        )
        return trial._replace(absent=frozenset(absent))


class ProfileMatch(NamedTuple):
    """What one version makes of a page: one trial, or with `each` one for each row."""

    version: Version
    trials: list[Trial]
    is_list: bool

    @property
    def nearest(self) -> Trial:
        """The trial that came nearest to matching."""
        return min(self.trials, key=lambda trial: trial.distance)


class Profile(BaseModel):
    """How to read one kind of page, and which headers to send for it."""

    model_config = ConfigDict(extra="forbid")

    name: Name
    """The profile's name."""
    url: Annotated[regex.Pattern[str], PlainValidator(url_pattern)]
    """A regular expression that is searched for in a page's address. The first profile that matches
    reads the page.
    """
    record: bool = False
    """When this is true, `discover` stores the pages as records, and video jobs do not use the
    profile.
    """
    each: Selector = None
    """CSS, or an XPath that starts with `/`, `./` or `(`, for a list's rows. Each of up to 10,000
    matches on a page is a record, and the fields are looked for within it. It implies `record`.
    """
    gone: Condition = None
    """A `css`, `xpath` or `regex` that matches when the page's video or record has been removed."""
    locale: LocaleTag | None = None
    """The language of numbers and dates, for the fields that have none of their own."""
    headers: Headers = {}
    """Headers to send, such as a `Cookie`. They go only to the host that `url` starts with, in
    redirects too. If `url` has a wildcard in its host or leaves out the port, the job must have
    started on that host. If it names no host, only matching pages get them, in a job that started
    on one host. They are never logged or stored, so protect the file like a password.
    """
    host: str = ""
    """The host that gets the headers, if `url` does not show it."""
    versions: list[Version] = []
    """The page's layouts. The first whose required fields all match is used."""

    @model_validator(mode="after")
    def _has_a_use(self) -> Self:
        if not (self.versions or self.headers or self.gone):
            raise ValueError("needs versions, headers or gone")
        if "/" in self.host:
            raise ValueError("host needs a name like www.example.org, and no more of an address")
        self.record |= bool(self.each or any(version.each for version in self.versions))
        for version in self.versions:
            for name, field in version.fields.items():
                field.locale = field.locale or self.locale
                field.note_name(name)
        return self

    @cached_property
    def field_names(self) -> frozenset[str]:
        """The names of the fields of all its versions."""
        return frozenset(name for version in self.versions for name in version.fields)

    @model_validator(mode="after")
    def _fits_the_video_table(self) -> Self:
        for version in [] if self.record else self.versions:
            for name, field in version.fields.items():
                column_type = VIDEO_COLUMNS.get(name)
                if not column_type:
                    continue
                if name == "upload_date" and not field.type:
                    version._upload_time = field.model_copy(update={"type": "datetime"})
                field.type = field.type or column_type
                fits = field.type == column_type or (field.type, column_type) in _ALSO_FITS
                if not fits or (field.many and name != "tags"):
                    raise ValueError(f"in version {version.name}, {name} must be one {column_type}")
        return self

    @cached_property
    def digest(self) -> str:
        """A hash of everything that affects what the profile reads from a page."""
        rules = self.model_dump_json(
            include={"name", "each", "gone", "versions"}, exclude_defaults=True
        )
        # Only the headers' names count. Their values are secret, and may change daily.
        rules += "".join(sorted(self.headers))
        return hashlib.sha256(rules.encode()).hexdigest()[:16]

    @cached_property
    def _host_pattern(self) -> regex.Pattern[str] | None:
        return host_pattern(self.url.pattern)

    def is_for(self, url: str) -> bool:
        """Returns whether its pattern matches an address.

        Raises Mismatch if that takes too long.
        """
        try:
            return bool(self.url.search(url, timeout=EXPRESSION_SECONDS))
        except TimeoutError:
            raise Mismatch("url", f"the pattern of the profile {self.name} timed out") from None

    def owns(self, url: str, start_hosts: Collection[str]) -> bool:
        """Whether its headers go to this address."""
        host = host_of(urlsplit(url))
        if self.host:
            return host == host_of(urlsplit(f"//{self.host}"))
        if self._host_pattern:
            return is_named(host, self._host_pattern, start_hosts)
        return set(map(bare, start_hosts)) == {bare(host)} and self.is_for(url)

    def shows_gone(self, page: Page) -> bool:
        """Returns whether the page matches `gone`. Raises Mismatch if that cannot be told."""
        try:
            return bool(self.gone and self.gone.occurs_in(page))
        except ValueError as error:
            raise Mismatch("gone", f"{error} in {self.name}") from None

    def matches(self, page: Page) -> list[ProfileMatch]:
        """Tries each version in order, up to the first that matches, and returns what each gave."""
        matches = []
        for version in self.versions:
            each = version.each or self.each
            trials = self._rows(page, version, each) if each else [version.trial(self.name, page)]
            matches.append(ProfileMatch(version, trials, bool(each)))
            if not matches[-1].nearest.missing:
                break
        return matches

    def best_match(self, page: Page) -> ProfileMatch:
        """Returns the version that matches.

        Raises Mismatch for the field that the nearest lacked, and NoRows for a list without any.
        """
        matches = self.matches(page)
        best = min(matches, key=lambda match: match.nearest.distance)
        if all(
            match.is_list and match.nearest.absent == set(match.nearest.values) for match in matches
        ):
            raise NoRows(best.nearest.mismatch.field, best.nearest.mismatch.cause)
        if best.nearest.missing:
            raise best.nearest.mismatch
        return best

    def read(self, page: Page) -> Extraction:
        """Returns the fields of a page that is not a list. Raises Mismatch."""
        match = self.best_match(page)
        trial = match.nearest
        return Extraction(trial.name, trial.values, trial.problems, match.version.uploaded_at(page))

    def _rows(self, page: Page, version: Version, each: Field) -> list[Trial]:
        """Returns a trial for each row of a list, without rows where nothing matches."""
        trials = []
        deadline = time.monotonic() + _ROWS_SECONDS
        try:
            elements = each.elements(page)
            if not elements:
                raise NoMatch
            if len(elements) > MAX_ROWS:
                raise ValueError(f"more than {MAX_ROWS:,} matches")
            for element in elements:
                trials.append(version.trial(self.name, page, element))
                if time.monotonic() > deadline:
                    raise ValueError(f"its rows took over {_ROWS_SECONDS} s")
        except ValueError as error:
            absent = frozenset(["each"] if isinstance(error, NoMatch) else [])
            name = f"{self.name}/{version.name}"
            return [Trial(name, {"each": None}, {"each": str(error)}, ["each"], absent)]
        return [each for each in trials if len(each.problems) < len(version.fields)] or trials[:1]

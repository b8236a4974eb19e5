"""Site profiles: for a pattern of addresses, the versions of its page and their fields."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import regex
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, model_validator
from pydantic import Field as Constraint

from infoant import events
from infoant.catalogue.videos.values import ValueKind
from infoant.errors import BadSetting
from infoant.pages.extraction import Extraction, Mismatch
from infoant.pages.fields import EXPRESSION_SECONDS, Field, FieldType
from infoant.pages.page import Page
from infoant.util.yamlfile import first_problem, read_yaml

BUILT_IN = files("infoant") / "profiles.yaml"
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

_VALUE_KINDS: dict[FieldType | None, ValueKind] = {
    None: ValueKind.TEXT,
    "text": ValueKind.TEXT,
    "url": ValueKind.URL,
    "int": ValueKind.INTEGER,
    "duration": ValueKind.INTEGER,
    "float": ValueKind.NUMBER,
    "date": ValueKind.DATE,
}
_ALSO_FITS = {("int", "duration"), ("text", "url")}
_LOOK_SECONDS = 0.5

Name = Annotated[str, Constraint(min_length=1, max_length=100)]


def url_pattern(text: object) -> regex.Pattern[str]:
    """Raises ValueError."""
    if not isinstance(text, str):
        raise ValueError("needs one pattern, in single quotes")
    try:
        return regex.compile(text)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a valid pattern: {error}") from None


class Trial(NamedTuple):
    """The result of trying one version of a profile on a page."""

    name: str
    values: dict[str, Any]
    problems: dict[str, str]
    missing: list[str]  # the required fields among the problems


class Version(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    fields: Annotated[dict[Name, Field], Constraint(min_length=1)]


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    url: Annotated[regex.Pattern[str], PlainValidator(url_pattern)]
    record: bool = False  # `discover` keeps its pages in page_record; it is not for videos
    versions: Annotated[list[Version], Constraint(min_length=1)]

    @model_validator(mode="after")
    def _fits_the_video_table(self) -> Self:
        for version in [] if self.record else self.versions:
            for name, field in version.fields.items():
                if not (column_type := VIDEO_COLUMNS.get(name)):
                    continue
                field.type = field.type or column_type
                fits = field.type == column_type or (field.type, column_type) in _ALSO_FITS
                if not fits or (field.many and name != "tags"):
                    raise ValueError(f"in version {version.name}, {name} must be one {column_type}")
        return self

    def is_for(self, url: str) -> bool:
        try:
            return bool(self.url.search(url, timeout=EXPRESSION_SECONDS))
        except TimeoutError:
            raise Mismatch("url", f"the pattern of the profile {self.name} timed out") from None

    def trials(self, page: Page) -> list[Trial]:
        """Each version in order, up to the first that matches."""
        trials: list[Trial] = []
        for version in self.versions:
            trials.append(trial := Trial(f"{self.name}/{version.name}", {}, {}, []))
            for name, field in version.fields.items():
                try:
                    trial.values[name] = field.read(page)
                except ValueError as error:
                    trial.values[name], trial.problems[name] = None, str(error)
            required = [name for name, field in version.fields.items() if field.required]
            nothing_matched = len(trial.problems) == len(version.fields)
            trial.missing.extend(
                name
                for name in trial.problems
                if name in required or (nothing_matched and not required)
            )
            if not trial.missing:
                break
        return trials

    def read(self, page: Page) -> Extraction:
        """Raises Mismatch, for the field that the nearest version lacked."""
        trials = self.trials(page)
        best = min(trials, key=lambda trial: len(trial.missing))
        if best.missing:
            raise Mismatch(best.missing[0], f"{best.problems[best.missing[0]]} in {best.name}")
        return Extraction(best.name, best.values)


class _ProfilesFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    profiles: list[Profile]


class Profiles:
    """The operator's, then the built-in ones. Edits are picked up; a bad edit changes nothing."""

    def __init__(self, paths: Sequence[Path]) -> None:
        """Raises BadSetting, with the place in the file."""
        self._paths = paths
        self._lock = threading.Lock()
        self._stamps = self._stamp()
        self._looked_at = time.monotonic()
        self._profiles = self._load()

    def all(self) -> list[Profile]:
        with self._lock:
            if time.monotonic() > self._looked_at + _LOOK_SECONDS:
                self._looked_at = time.monotonic()
                self._reload()
            return self._profiles

    def for_url(self, *urls: str, record: bool) -> Profile | None:
        candidates = (each for each in self.all() if each.record == record)
        return next((each for each in candidates if any(map(each.is_for, urls))), None)

    def video_fields(self) -> dict[str, set[ValueKind]]:
        """What each field of the video profiles may hold."""
        kinds = defaultdict(set)
        for version in (each for one in self.all() if not one.record for each in one.versions):
            for name, field in version.fields.items():
                kinds[name].add(ValueKind.LIST if field.many else _VALUE_KINDS[field.type])
        return kinds

    def _reload(self) -> None:
        if (stamps := self._stamp()) != self._stamps:
            self._stamps = stamps
            try:
                self._profiles = self._load()
            except BadSetting as error:
                events.profiles_refused(cause=error)
            else:
                events.profiles_loaded(profiles=len(self._profiles))

    def _files(self) -> list[Path]:
        def within(folder: Path) -> list[Path]:
            return sorted(
                each for each in folder.glob("[!.]*") if each.suffix.lower() in (".yaml", ".yml")
            )

        return [
            file for path in self._paths for file in (within(path) if path.is_dir() else [path])
        ]

    def _stamp(self) -> list[tuple[Path, int, int]]:
        stamps = []
        for file in self._files():
            with suppress(OSError):  # `_load` will report the error
                stamps.append((file, file.stat().st_mtime_ns, file.stat().st_size))
        return stamps

    def _load(self) -> list[Profile]:
        return [profile for file in (*self._files(), BUILT_IN) for profile in _read_file(file)]


def _read_file(file: Traversable) -> list[Profile]:
    try:
        return _ProfilesFile.model_validate(read_yaml(file, as_text=True)).profiles
    except ValueError as error:
        problem = first_problem(error) if isinstance(error, ValidationError) else error
        raise BadSetting("INFOANT_PROFILES", f"{file}: {problem}") from None

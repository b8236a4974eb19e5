"""The operator's site profiles, read from their files and kept up to date."""

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from infoant.core import events
from infoant.core.errors import BadSetting
from infoant.core.masking.records import secrets_in_header
from infoant.core.settings import Settings
from infoant.core.settings.masters import setting_name
from infoant.core.yamlfile import first_problem, read_yaml
from infoant.profiles.page import Page
from infoant.profiles.profile import Profile

BUILT_IN = files("infoant") / "profiles.yaml"

_LOOK_SECONDS = 0.5


class _ProfilesFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    profiles: list[Profile]


class Profiles:
    """All profiles: the operator's, and then the built-in ones.

    Edited files are read again. If an edit is invalid, the earlier profiles stay in use.
    """

    def __init__(self, paths: Sequence[Path], setting: str = "INFOANT_PROFILES") -> None:
        """Raises BadSetting, which names `setting` and the place in the file."""
        self._setting = setting
        self._paths = paths
        self._lock = threading.Lock()
        self._stamps = self._stamp()
        self._looked_at = time.monotonic()
        self._load()

    def all(self) -> list[Profile]:
        """Returns the profiles, after reloading them if a file has changed."""
        with self._lock:
            if time.monotonic() > self._looked_at + _LOOK_SECONDS:
                self._looked_at = time.monotonic()
                self._reload()
            return self._profiles

    @property
    def keep_records(self) -> bool:
        """Whether any profile makes records."""
        return any(each.record for each in self.all())

    @property
    def secrets(self) -> tuple[str, ...]:
        """The tokens in all profiles' headers, which a page may repeat."""
        self.all()
        return self._secrets

    def for_url(self, *urls: str, record: bool) -> Profile | None:
        """Returns the first profile for any of these addresses: for records, or else for videos."""
        candidates = (each for each in self.all() if each.record == record and each.versions)
        return next((each for each in candidates if any(map(each.is_for, urls))), None)

    def saying_gone(self, page: Page, *urls: str) -> Profile | None:
        """Returns the first profile with `gone` for these addresses, if the page matches that."""
        candidates = (each for each in self.all() if each.gone and any(map(each.is_for, urls)))
        profile = next(candidates, None)
        return profile if profile and profile.shows_gone(page) else None

    def headers_for(self, url: str, start_hosts: Collection[str]) -> Sequence[str]:
        """Returns the header lines for an address.

        Of two profiles with one header, the first counts.
        """
        lines: dict[str, str] = {}
        for profile in self.all():
            if profile.headers and profile.owns(url, start_hosts):
                for name, secret in profile.headers.items():
                    lines.setdefault(name.lower(), f"{name}: {secret.get_secret_value().strip()}")
        return list(lines.values())

    def _reload(self) -> None:
        stamps = self._stamp()
        if stamps != self._stamps:
            self._stamps = stamps
            try:
                self._load()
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
        """Returns each file's path, time and size, which change when it is edited."""
        stamps = []
        for file in self._files():
            with suppress(OSError):  # `_load` will report the error
                stamps.append((file, file.stat().st_mtime_ns, file.stat().st_size))
        return stamps

    def _load(self) -> None:
        sources = (*self._files(), BUILT_IN)
        profiles = [profile for file in sources for profile in _read_file(file, self._setting)]
        headers = [header for profile in profiles for header in profile.headers.items()]
        secrets = [secrets_in_header(name, value.get_secret_value()) for name, value in headers]
        self._profiles = profiles
        self._secrets = tuple(set[str]().union(*secrets))


class ProfilesByMaster:
    """Each master's profiles: its own, if it has any, and then the common ones."""

    def __init__(self, settings: Settings) -> None:
        """Raises BadSetting."""
        self._common = Profiles(settings.profiles)
        self._own = {
            name: Profiles(settings.for_master(name).profiles, setting_name("profiles", name))
            for name, master in settings.master.items()
            if master.profiles
        }

    def of(self, master: str) -> Profiles:
        return self._own.get(master, self._common)


def _read_file(file: Traversable, setting: str) -> list[Profile]:
    try:
        return _ProfilesFile.model_validate(read_yaml(file, as_text=True)).profiles
    except ValueError as error:
        problem = first_problem(error) if isinstance(error, ValidationError) else error
        raise BadSetting(setting, f"{file}: {problem}") from None

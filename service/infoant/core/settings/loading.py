"""Reads the operator's settings from the environment and `infoant.toml`."""

import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource

from infoant.core.errors import BadSetting
from infoant.core.settings import PREFIX, Settings

_OTHER_VARIABLES = ("CONFIG", "DB", "TOKEN")  # of the commands


def load_settings() -> Settings:
    """Reads the settings from the file and the environment.

    Raises BadSetting, which names the setting but never repeats a secret.
    """
    path = _settings_file()
    from_file = _read_toml(path) if path else {}
    from_environment = EnvSettingsSource(Settings)()
    try:
        return Settings(**(from_file | from_environment))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = str(error["loc"][0])
        problem = error["msg"].removeprefix("Value error, ")
        if key in ("video", "watch", "master") and (within := error["loc"][1:]):
            steps = [f"number {each + 1}" if isinstance(each, int) else each for each in within]
            problem = f"{(', ' if key == 'watch' else '.').join(steps)}: {problem}"
        name = PREFIX + key.upper()
        place = name if key in from_environment else f"{key} in {path} ({name})"
        raise BadSetting(place, problem) from None


def unknown_variables() -> dict[str, str | None]:
    """The variables that look like ours and are not, each with the nearest that is."""
    known = [*map(str.upper, Settings.model_fields), *_OTHER_VARIABLES]
    nearest = {}
    for variable in sorted(os.environ):
        prefix, _, name = variable.upper().partition("_")
        if f"{prefix}_" == PREFIX and name not in known and not name.startswith("TEST_"):
            close = get_close_matches(name, known, 1)
            nearest[variable] = PREFIX + close[0] if close else None
    return nearest


def _settings_file() -> Path | None:
    named = os.environ.get(f"{PREFIX}CONFIG")
    if named:
        return Path(named)
    folders = (Path(), platformdirs.user_config_path("infoant", appauthor=False))
    return next((path for folder in folders if (path := folder / "infoant.toml").exists()), None)


def _read_toml(path: Path) -> dict[str, Any]:
    """The file's settings. Raises BadSetting for bad TOML, and for a name that is no setting."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BadSetting(str(path), "is not UTF-8 text; save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise BadSetting(str(path), str(error)) from None
    for key in table.keys() - Settings.model_fields.keys():
        close = get_close_matches(key.lower().removeprefix(PREFIX.lower()), Settings.model_fields)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise BadSetting(f"{key} in {path}", f"there is no such setting{hint}")
    return table

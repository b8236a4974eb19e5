"""The `[master.NAME]` setting: what applies to one master alone."""

import json
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator
from pydantic_settings import NoDecode

from infoant.core.settings.values import EMBEDDED_NAME, Listed, TomlTable


def _catalogue_name(text: str) -> str:
    if not EMBEDDED_NAME.fullmatch(text):
        raise ValueError("needs the names of embedded catalogues: letters, digits, '_' or '-'")
    return text


class MasterSettings(TomlTable):
    """One master's own settings."""

    heading = "the first [master.NAME]"

    # The embedded catalogues that it may use, besides those that it made.
    catalogues: Listed[Annotated[str, AfterValidator(_catalogue_name)]] = ()


def _from_json(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(
            'needs JSON, like {"shop": {"catalogues": ["films"]}}; '
            "the addresses that may call go in INFOANT_MASTERS"
        ) from None


SettingsByMaster = Annotated[dict[str, MasterSettings], NoDecode, BeforeValidator(_from_json)]

"""The `[master.NAME]` setting: what applies to one master alone."""

import json
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator
from pydantic_settings import NoDecode

from infoant.core.settings.values import (
    EMBEDDED_NAME,
    FieldsByParameter,
    File,
    Folder,
    Listed,
    SchemaName,
    TablePrefix,
    TomlTable,
)
from infoant.core.settings.video import VideoMapping


def _catalogue_name(text: str) -> str:
    if not EMBEDDED_NAME.fullmatch(text):
        raise ValueError("needs the names of embedded catalogues: letters, digits, '_' or '-'")
    return text


def _none_if_empty(value: object) -> object:
    return None if value == "" or value is False else value


class MasterSettings(TomlTable):
    """One master's own settings. A key that is left out comes from the top level.

    `callback_wsdl = ""` and `video = false` turn off what the top level has set.
    """

    heading = "the first [master.NAME]"

    catalogues: Listed[Annotated[str, AfterValidator(_catalogue_name)]] = ()
    """The embedded catalogues that this master may use, besides those that it made."""
    table_prefix: TablePrefix | None = None
    db_schema: SchemaName | None = None
    profiles: Listed[Folder] = ()
    """Profiles that are tried before the common ones. Their headers serve only this master."""
    video: Annotated[VideoMapping | None, BeforeValidator(_none_if_empty)] = None
    """A table like `[video]`, headed `[master.NAME.video]`. It inherits only those of the top
    level's columns that its table has.
    """
    callback_detail: bool = True
    callback_wsdl: Annotated[File | None, BeforeValidator(_none_if_empty)] = None
    callback_operation: str = ""
    callback_fields: FieldsByParameter = {}  # noqa: RUF012

    @property
    def given(self) -> dict[str, object]:
        """The top-level settings that this master has set for itself."""
        return {name: getattr(self, name) for name in self.model_fields_set - {"catalogues"}}

    def layout_only(self) -> "MasterSettings":
        """Returns a copy that has no other keys than the prefix and the schema."""
        layout = self.model_dump(include={"table_prefix", "db_schema"}, exclude_unset=True)
        return MasterSettings(**layout)


def _from_json(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(
            'needs JSON, like {"shop": {"catalogues": ["films"]}}; '
            "the addresses that may call go in INFOANT_MASTERS"
        ) from None


SettingsByMaster = Annotated[dict[str, MasterSettings], NoDecode, BeforeValidator(_from_json)]


def setting_name(key: str, master: str = "") -> str:
    """Returns how an error names a setting: a master's own, or else the top level's."""
    return f"{key} under [master.{master}]" if master else f"INFOANT_{key.upper()}"

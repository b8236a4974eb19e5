"""The `[video]` setting: where the master keeps its videos."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, PrivateAttr, model_validator
from pydantic_settings import NoDecode

from infoant.core.settings.values import TomlTable

_QUOTES = '[]"` '  # as in [dbo].[Clips]


def _identifier(text: str) -> str:
    text = text.strip(_QUOTES)
    if not text or not text.isprintable():
        raise ValueError("needs a name")
    return text


def _table_name(text: str) -> str:
    if text.count(".") > 1:
        raise ValueError("needs a name like clips, or schema.clips")
    return ".".join(map(_identifier, text.split(".")))


Identifier = Annotated[str, AfterValidator(_identifier)]


class VideoMapping(TomlTable):
    """The master's table of videos, and which of its columns holds what."""

    heading = "[video]"

    table: Annotated[str, AfterValidator(_table_name)] = "video"
    """A table, or a view that can be updated, such as `clips` or `schema.clips`. It is never made.
    Names match in any letter case.
    """
    id: Identifier = "id"
    """The column in which `videoId` is looked up. It must pick one row."""
    title: Identifier | None = None
    """The column whose text picks the video on a page that has several. The default is `title`, if
    the table has it.
    """
    url: Identifier = "url"
    """The column with the page's address."""
    columns: dict[str, Identifier] | None = None
    """The column for each field of the table `video`, or of a profile. Only these are written, so
    map `gone_at` too if removals should be marked. Without this key, the table needs all of
    infoant's columns, which `infoant migrate` adds.
    """

    # For a master's own mapping: the keys that it leaves out and the top level's [video] gives.
    _inherited: dict[str, Any] = PrivateAttr(default_factory=dict)

    def inheriting(self, common: "VideoMapping") -> "VideoMapping":
        """Returns a copy that takes the keys which it leaves out from `common`."""
        left_out = common.model_fields_set - self.model_fields_set
        copy = self.model_copy(update={"table": common.table} if "table" in left_out else {})
        copy._inherited = {key: getattr(common, key) for key in left_out - {"table"}}
        return copy

    def for_table(self, has_column: Callable[[str], bool]) -> "VideoMapping":
        """Returns the mapping with those of the inherited columns that the table has.

        The top level may describe another master's table, whose names mean nothing in this one.
        """
        fitting = {}
        for key, value in self._inherited.items():
            if key == "columns":
                value = {field: name for field, name in (value or {}).items() if has_column(name)}
            if value and (key == "columns" or has_column(value)):
                fitting[key] = value
        return self.model_copy(update=fitting)

    @model_validator(mode="after")
    def _writes_each_column_once(self) -> Self:
        if self.columns == {}:
            raise ValueError("columns is empty, so nothing would be written")
        uses = Counter(name.lower() for name in (self.id, self.url, *(self.columns or {}).values()))
        for name, count in uses.items():
            if count > 1:
                raise ValueError(f"the column {name} is named twice")
        return self


def _from_json(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f'needs JSON, like {{"table": "clips"}}: {error}') from None


VideoSetting = Annotated[VideoMapping | None, NoDecode, BeforeValidator(_from_json)]

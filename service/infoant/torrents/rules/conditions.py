"""Tests a torrent against the conditions of `labels` and `subcategories`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from infoant.torrents.rules.categories import spaced
from infoant.torrents.rules.model import Condition, File, FileCondition


@dataclass(slots=True)
class Facts:
    """What conditions can ask about one torrent."""

    raw_name: str
    category: str
    language: str
    total_size: int | None  # None if it is not known
    private: bool
    files: Sequence[File]  # all of them, with the advertising
    extensions: set[str] = field(init=False)
    names: set[str] = field(init=False)  # the forms of the name that a pattern is tried on

    def __post_init__(self) -> None:
        self.extensions = {file.extension for file in self.files}
        self.names = {self.raw_name, spaced(self.raw_name)}


class Met(NamedTuple):
    """A condition that a torrent meets, and the largest of the files that it asks for."""

    condition: Condition
    file: File | None


def first_met(conditions: Sequence[Condition], facts: Facts) -> Met | None:
    """Returns the first of the conditions that the torrent meets."""
    for condition in conditions:
        if not _passes_quick_tests(condition, facts):
            continue
        if condition.name and not any(map(condition.name.search, facts.names)):
            continue
        files = _matching_files(condition.files, facts) if condition.files else []
        if files is not None and not first_met(condition.unless, facts):
            return Met(condition, max(files, key=lambda file: file.size, default=None))
    return None


def _passes_quick_tests(condition: Condition, facts: Facts) -> bool:
    if condition.category and facts.category not in condition.category:
        return False
    extensions = condition.files and condition.files.extensions
    if extensions and facts.extensions.isdisjoint(extensions):
        return False
    size = facts.total_size
    if size is None and condition.model_fields_set & {"min_size", "max_size"}:
        return False
    return (
        condition.min_size <= (size or 0) <= condition.max_size
        and (not condition.language or facts.language in condition.language)
        and condition.private in (None, facts.private)
    )


def _matching_files(wanted: FileCondition, facts: Facts) -> list[File] | None:
    """Returns the files that pass the tests, or None if there are none or their share is wrong."""
    files = [
        file
        for file in facts.files
        if (not wanted.extensions or file.extension in wanted.extensions)
        and wanted.min_size <= file.size <= wanted.max_size
        and (not wanted.path or wanted.path.search(file.path))
        and not (wanted.except_path and wanted.except_path.search(file.path))
    ]
    share = sum(file.size for file in files) / (facts.total_size or 1)
    return files if files and wanted.min_share <= share <= wanted.max_share else None

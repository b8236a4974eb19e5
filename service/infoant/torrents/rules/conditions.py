"""Tests a torrent against the conditions of `labels` and `subcategories`."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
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


class NamedConditions:
    """The conditions of all labels, or of all subcategories, each with the name that it gives."""

    def __init__(self, conditions: Iterable[tuple[str, Condition]]) -> None:
        self._conditions = list(conditions)
        self._extensions = frozenset[str]().union(
            *(each.files.extensions for _, each in self._conditions if each.files)
        )
        # Category, language, privacy and extensions rule out most conditions, and many torrents
        # have the same ones.
        self._candidates = lru_cache(1024)(self._find_candidates)

    def met_by(self, facts: Facts) -> Iterator[tuple[str, Met]]:
        """Yields each name that a torrent gets, with the first of its conditions that is met."""
        extensions = self._extensions & facts.extensions
        given = set()
        for name, condition in self._candidates(
            facts.category, facts.language, facts.private, extensions
        ):
            met = None if name in given else _full_test(condition, facts)
            if met:
                given.add(name)
                yield name, met

    def _find_candidates(
        self, category: str, language: str, private: bool, extensions: Set[str]
    ) -> list[tuple[str, Condition]]:
        return [
            (name, condition)
            for name, condition in self._conditions
            if _passes_quick_tests(condition, category, language, private, extensions)
        ]


def _passes_quick_tests(
    condition: Condition, category: str, language: str, private: bool, extensions: Set[str]
) -> bool:
    """Returns False if these facts alone show that a torrent does not meet the condition."""
    wanted = condition.files and condition.files.extensions
    return (
        (not condition.category or category in condition.category)
        and (not condition.language or language in condition.language)
        and condition.private in (None, private)
        and not (wanted and wanted.isdisjoint(extensions))
    )


def _full_test(condition: Condition, facts: Facts) -> Met | None:
    """Tests the size, name, files and exceptions of a torrent that has passed the quick tests."""
    size = facts.total_size
    if size is None and condition.model_fields_set & {"min_size", "max_size"}:
        return None
    if not condition.min_size <= (size or 0) <= condition.max_size:
        return None
    if condition.name and not any(map(condition.name.search, facts.names)):
        return None
    files = _matching_files(condition.files, facts) if condition.files else []
    if files is None:
        return None
    quick_facts = facts.category, facts.language, facts.private, facts.extensions
    for exception in condition.unless:
        if _passes_quick_tests(exception, *quick_facts) and _full_test(exception, facts):
            return None
    return Met(condition, max(files, key=attrgetter("size"), default=None))


def _matching_files(wanted: FileCondition, facts: Facts) -> list[File] | None:
    """Returns the files that pass the tests, or None if there are none or their share is wrong."""
    extensions = wanted.extensions or facts.extensions
    least, most = wanted.min_size, wanted.max_size
    files = [f for f in facts.files if f.extension in extensions and least <= f.size <= most]
    if wanted.path:
        files = [file for file in files if wanted.path.search(file.path)]
    if wanted.except_path:
        files = [file for file in files if not wanted.except_path.search(file.path)]
    if not files:
        return None
    share = sum(file.size for file in files) / (facts.total_size or 1)
    return files if wanted.min_share <= share <= wanted.max_share else None

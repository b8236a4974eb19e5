"""Loads the rules, and applies them to one torrent."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files as package_files
from itertools import chain
from pathlib import Path

from pydantic import ValidationError

from infoant.catalogue.tables import VIDEO
from infoant.core.errors import BadSetting
from infoant.core.yamlfile import first_problem, read_yaml
from infoant.search.keywords import Terms
from infoant.torrents.rules.adverts import Adverts
from infoant.torrents.rules.categories import Categories
from infoant.torrents.rules.model import File, RulesFile, extension_of
from infoant.torrents.rules.releases import plain_release
from infoant.torrents.rules.sites import Sites
from infoant.torrents.storage.rows import FileRecord, Release

BUILT_IN = package_files("infoant") / "rules.yaml"


@dataclass(slots=True)
class Description:
    """What the rules make of a torrent: its clean name and files, and its classification."""

    name: str  # empty if the torrent's own name is empty
    category: str
    language: str
    files: list[FileRecord]
    release: Release | None


class Rules:
    """The compiled rules. `digest` changes whenever their text does."""

    def __init__(self, rules: RulesFile, digest: str) -> None:
        self.digest = digest
        extensions = chain(
            *rules.categories.values(),
            rules.archives.extensions,
            *(each.extensions for each in rules.advertising),
        )
        self._sites = Sites(rules.site_names, frozenset(extensions))
        self._adverts = Adverts(rules.advertising, self._sites)
        self._categories = Categories(rules)
        self._languages = rules.languages
        self._refused = Terms(set(rules.refused_terms))

    def refuse(self, raw_name: str, raw_paths: Iterable[str]) -> bool:
        """Returns whether the name or a path has a refused term, so that it must not be stored."""
        return self._refused.occur_in(chain([raw_name], raw_paths))

    def describe(
        self,
        raw_name: str,
        raw_files: Sequence[tuple[int, str, int]],
        total_size: int,
        *,
        complete: bool = True,
    ) -> Description:
        """Cleans and classifies a torrent.

        `raw_files` has each file's position, path and size. `complete` says that none is missing.
        """
        name = self._sites.clean_name(raw_name)
        files = [File(at, path, size, extension_of(path)) for at, path, size in raw_files]
        has_sites = self._sites.may_be_in("\n".join([file.path for file in files]))
        files = self._adverts.remove(files, total_size, complete=complete, has_sites=has_sites)
        records = [FileRecord(at, path, path, size) for at, path, size, _ in files]
        if has_sites:
            records = [each._replace(path=self._sites.clean_path(each.path)) for each in records]
            # A site's name may follow the extension, as in "film.mkv[example.com]".
            files = [File(at, path, size, extension_of(path)) for at, _, path, size in records]
        category = self._categories.of(name, files)
        release = plain_release(name, records) if category == VIDEO else None
        return Description(
            name if name.strip() else "", category, self._language(name), records, release
        )

    def _language(self, name: str) -> str:
        return next(
            (each.language for each in self._languages if each.pattern.search(name)), "other"
        )


def load_rules(path: Path | None = None) -> Rules:
    """Returns the built-in rules, with any sections that the file at `path` replaces.

    Raises BadSetting, which names the place in the file.
    """
    sections = read_yaml(BUILT_IN, as_text=True)
    built_in_terms = sections["refused_terms"]
    try:
        if path:
            sections |= read_yaml(path, as_text=True)
        rules = RulesFile.model_validate(sections)
    except ValueError as error:
        problem = first_problem(error) if isinstance(error, ValidationError) else error
        raise BadSetting("INFOANT_RULES", f"{path}: {problem}") from None
    rules.refused_terms.extend(built_in_terms)  # so that adding one term cannot drop the rest
    return Rules(rules, hashlib.sha256(repr(sections).encode()).hexdigest()[:16])

"""Loads the rules, and applies them to one torrent."""

import hashlib
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files as package_files
from itertools import chain
from pathlib import Path

from pydantic import ValidationError

from infoant.catalogue.tables import VIDEO
from infoant.core.errors import BadSetting
from infoant.core.stages import Staged
from infoant.core.yamlfile import first_problem, read_yaml
from infoant.search.keywords import Terms
from infoant.torrents.rules.adverts import Adverts
from infoant.torrents.rules.categories import Categories
from infoant.torrents.rules.conditions import Facts, Met, NamedConditions
from infoant.torrents.rules.model import Advert, File, LabelRule, RulesFile, extension_of
from infoant.torrents.rules.releases import plain_release
from infoant.torrents.rules.sites import Sites
from infoant.torrents.storage.rows import FileRecord, RawFile, Release

BUILT_IN = package_files("infoant") / "rules.yaml"

_ENOUGH_OF_THE_BYTES = 0.9


@dataclass(slots=True)
class Description:
    """What the rules make of a torrent: its clean name and files, and its classification."""

    name: str  # empty if the torrent's own name is empty
    category: str
    subcategory: str | None
    language: str
    files: list[FileRecord]
    adverts: dict[RawFile, Advert]  # each with the rule that picked it
    labels: dict[str, Met]  # each with the condition that gave it
    release: Release | None


class Rules:
    """The compiled rules. `digest` changes whenever their text does."""

    def __init__(self, rules: RulesFile, digest: str, built_in_terms: Collection[str]) -> None:
        self.digest = digest
        self.labels = {each.name: each for each in sorted(rules.labels, key=lambda rule: rule.name)}
        extensions = chain(
            *rules.categories.values(),
            rules.archives.extensions,
            *(each.extensions for each in rules.advertising),
        )
        self._sites = Sites(rules.site_names, frozenset(extensions))
        self._adverts = Adverts(rules.advertising, self._sites)
        self._categories = Categories(rules)
        self._subcategories = NamedConditions(
            (rule.name, each) for rule in rules.subcategories for each in rule.when
        )
        self._labels = NamedConditions(
            (name, each) for name, rule in self.labels.items() for each in rule.when + rule.also
        )
        self._languages = rules.languages
        self._refused = Terms(rules.refused_terms, beside_digits=built_in_terms)

    def refuse(self, raw_name: str, raw_paths: Iterable[str]) -> bool:
        """Returns whether the name or a path has a refused term, so that it must not be stored."""
        return self._refused.occur_in(chain([raw_name], raw_paths))

    def skipping(self, labels: Iterable[str]) -> str | None:
        """Returns the first of these labels whose action is `skip`."""
        return next((each for each in labels if self.labels[each].action == "skip"), None)

    def describe(
        self,
        raw_name: str,
        raw_files: Sequence[tuple[int, str, int]],
        total_size: int,
        *,
        private: bool = False,
        complete: bool = True,
    ) -> Staged[Description]:
        """Cleans, classifies and labels a torrent, in stages: see core/stages.py.

        `raw_files` has each file's position, path and size. `complete` says that none is missing.
        """
        name = self._sites.clean_name(raw_name)
        files = [File(at, path, size, extension_of(path)) for at, path, size in raw_files]
        has_sites = self._sites.may_be_in("\n".join([file.path for file in files]))
        yield
        category_of = partial(self._categories.of, name)
        adverts = self._adverts.among(
            files, total_size, category_of, complete=complete, has_sites=has_sites
        )
        content = [file for file in files if file not in adverts] if adverts else files
        records = [FileRecord(at, path, path, size) for at, path, size, _ in content]
        if has_sites:
            records = [each._replace(path=self._sites.clean_path(each.path)) for each in records]
            # A site's name may follow the extension, as in "film.mkv[example.com]".
            content = [File(at, path, size, extension_of(path)) for at, _, path, size in records]
        category = category_of(content)
        if not raw_files:  # as for a row that was imported with only a name
            content = [File(0, raw_name, total_size, extension_of(name))]
            category = self._categories.of_name(name, content[0])
        yield
        release = plain_release(name, records) if category == VIDEO else None
        yield
        language, _ = self._language(name)
        yield
        size = total_size if raw_files else total_size or None
        facts = Facts(raw_name, category, language, size, private, [*content, *adverts])
        return Description(
            name=name if name.strip() else "",
            category=category,
            subcategory=next((name for name, _ in self._subcategories.met_by(facts)), None),
            language=language,
            files=records,
            adverts={RawFile(*file[:3]): adverts[file] for file in sorted(adverts)},
            labels=dict(self._labels.met_by(facts)),
            release=release,
        )

    def bytes_by_category(self, described: Description) -> dict[str, int]:
        """Returns the weights that have decided a torrent's category."""
        files = [File(at, path, size, extension_of(path)) for at, _, path, size in described.files]
        return self._categories.weights(described.name, files)

    def language_clue(self, name: str) -> str:
        """Returns the part of a clean name that has decided its language, or ""."""
        return self._language(name)[1]

    def _language(self, name: str) -> tuple[str, str]:
        name = unicodedata.normalize("NFC", name)
        for rule in self._languages:
            match = rule.pattern.search(name)
            if match:
                return rule.language, match[0]
        return "other", ""


def are_too_few(files: Iterable[tuple[int, str, int]], total_size: int) -> bool:
    """Returns whether the files that are known hold too little of a torrent to judge it by."""
    return sum(size for _, _, size in files) < _ENOUGH_OF_THE_BYTES * total_size


def load_rules(path: Path | None = None) -> Rules:
    """Returns the built-in rules, with any sections that the file at `path` replaces.

    Its labels and refused terms are added to the built-in ones, so that adding one cannot drop the
    rest. Raises BadSetting, which names the place in the file.
    """
    built_in = read_yaml(BUILT_IN, as_text=True)
    try:
        sections = built_in | (read_yaml(path, as_text=True) if path else {})
        rules = RulesFile.model_validate(sections)
        if sections["labels"] is not built_in["labels"]:
            rules.labels[:] = _merged(built_in["labels"], rules.labels)
    except ValueError as error:
        problem = first_problem(error) if isinstance(error, ValidationError) else error
        raise BadSetting("INFOANT_RULES", f"{path}: {problem}") from None
    digest = hashlib.sha256(repr(sections).encode()).hexdigest()[:16]
    return Rules(rules, digest, frozenset(built_in["refused_terms"]))


def _merged(built_in: list[object], own: list[LabelRule]) -> list[LabelRule]:
    """Returns both lists of labels. One with a built-in's name changes only the keys it has."""
    labels = {rule.name: rule for rule in map(LabelRule.model_validate, built_in)}
    for number, rule in enumerate(own, 1):
        if rule.name not in labels and "when" not in rule.model_fields_set:
            raise ValueError(f"labels[{number}]: needs its conditions, under `when`")
        given = {key: getattr(rule, key) for key in rule.model_fields_set}
        labels[rule.name] = labels.get(rule.name, rule).model_copy(update=given)
    return list(labels.values())

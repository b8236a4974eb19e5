"""The schema of a rules file, and a torrent's file as the rules see it."""

from functools import partial
from typing import Annotated, NamedTuple

import regex
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    field_validator,
    model_validator,
)

from infoant.search.spelling import words
from infoant.torrents.categories import Category, Language


class File(NamedTuple):
    """A torrent's file, with its extension in lower case."""

    position: int
    path: str
    size: int
    extension: str


def extension_of(path: str) -> str:
    _, dot, extension = path.rpartition(".")
    return extension.lower().rstrip() if dot and "/" not in extension else ""


class Compiled:
    """A pattern from the rules file, compiled to ignore case."""

    def __init__(self, text: str) -> None:
        # Full case folding, which makes "ß" match "ss", would double the cost of every pattern.
        compiled = regex.compile(f"(?-f){text}", regex.IGNORECASE | regex.VERSION1)
        # Releasing the GIL would cost more than matching a name does.
        self.search = partial(compiled.search, concurrent=False)


def compile_pattern(text: object) -> Compiled:
    """Validates and compiles a pattern from the rules file. Raises ValueError."""
    if not isinstance(text, str) or not text:
        raise ValueError("needs a pattern, in single quotes")
    try:
        # A long pattern may be folded before a "|", where YAML leaves a space.
        return Compiled(text.replace(" |", "|"))
    except regex.error as error:
        raise ValueError(f"is not a valid pattern: {error}") from None


def _has_words(term: str) -> str:
    if not words(term):
        raise ValueError("has no letter or digit")
    return term


Pattern = Annotated[Compiled, PlainValidator(compile_pattern)]
Pair = Annotated[str, Field(min_length=2, max_length=2)]
Label = Annotated[str, Field(min_length=1), AfterValidator(lambda text: text.lower().strip(" ."))]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ReleaseRule(_Section):
    """Gives archives a category by their name.

    With `or_parsed`, any video release's name matches.
    """

    category: Category
    pattern: Pattern
    or_parsed: bool = False


class Archives(_Section):
    """The `archives` section: which files are archives, and how to tell what they hold."""

    extensions: list[Label]
    releases: list[ReleaseRule]
    otherwise: Category


class Script(_Section):
    """An entry of `languages`: a name that matches the pattern is in this language."""

    language: Language
    pattern: Pattern


class SiteNames(_Section):
    """The `site_names` section: what the name of a web site looks like."""

    prefixes: list[Label]
    endings: list[Label]
    doubtful_endings: list[Label]
    brackets: list[Pair]
    title_brackets: list[Pair] = []
    slogan: Pattern | None = None
    keep: list[Label]


class Advert(_Section):
    """An entry of `advertising`: the conditions that a file must all meet to be left out."""

    what: str = ""
    extensions: frozenset[Label] = frozenset()
    path: Pattern | None = None
    name: Pattern | None = None
    beside_site: Pattern | None = None
    except_name: Pattern | None = None
    lapses_beside: frozenset[Label] = frozenset()
    max_size: int = Field(2**63, ge=0)
    max_files: int = Field(2**63, ge=0)
    max_share: float = Field(1, ge=0, le=1)

    @property
    def needs_all_files(self) -> bool:
        """Whether the rule compares a file with the rest of its torrent."""
        return bool(self.model_fields_set & {"max_files", "max_share", "lapses_beside"})

    @model_validator(mode="after")
    def _picks_something(self) -> "Advert":
        if not (self.extensions or self.path or self.name or self.beside_site):
            raise ValueError("needs extensions, path, name or beside_site")
        return self


class RulesFile(_Section):
    """A whole rules file. The built-in `rules.yaml` explains each section."""

    categories: dict[Category, list[Label]]
    program_data: list[Label]
    archives: Archives
    languages: list[Script]
    site_names: SiteNames
    advertising: list[Advert]
    refused_terms: list[Annotated[str, AfterValidator(_has_words)]]

    @field_validator("categories")
    @classmethod
    def _one_category_each(cls, categories: dict[Category, list[str]]) -> dict[Category, list[str]]:
        owners: dict[str, Category] = {}
        for category, extensions in categories.items():
            for extension in extensions:
                if owners.setdefault(extension, category) != category:
                    raise ValueError(
                        f"{extension} is under both {owners[extension]} and {category}"
                    )
        return categories

"""The schema of a rules file, and a torrent's file as the rules see it."""

from typing import Annotated, Literal, NamedTuple, Self

import regex
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    field_validator,
    model_validator,
)

from infoant.core.text import parse_size
from infoant.search.spelling import words
from infoant.torrents.categories import Category, Language, Subcategory, label_name


class File(NamedTuple):
    """A torrent's file, with its extension in lower case."""

    position: int
    path: str
    size: int
    extension: str


def extension_of(path: str) -> str:
    _, dot, extension = path.rstrip(". ").rpartition(".")  # Windows ignores those at a name's end.
    return extension.lower() if dot and "/" not in extension else ""


class Compiled:
    """A pattern from the rules file, compiled to ignore case."""

    def __init__(self, text: str) -> None:
        # Full case folding, which makes "ß" match "ss", would double the cost of every pattern.
        self._pattern = regex.compile(f"(?-f){text}", regex.IGNORECASE | regex.VERSION1)

    def search(self, text: str) -> "regex.Match[str] | None":
        # False is `concurrent`. Releasing the GIL, or even reading a keyword argument, would cost
        # more than matching a name does.
        return self._pattern.search(text, None, None, False)


def compile_pattern(text: object) -> Compiled:
    """Validates and compiles a pattern from the rules file. Raises ValueError."""
    if not isinstance(text, str) or not text:
        raise ValueError("needs a pattern, in single quotes")
    if "\b" in text:
        raise ValueError("needs single quotes, since in double ones \\b is a backspace")
    try:
        # A long pattern may be folded before a "|", where YAML leaves a space.
        return Compiled(text.replace(" |", "|"))
    except regex.error as error:
        raise ValueError(f"is not a valid pattern: {error}") from None


def _has_words(term: str) -> str:
    if not words(term):
        raise ValueError("has no letter or digit")
    return term


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


_MOST_LABELS = 30  # so that all their names fit a torrent's column
_ONE_OR_MORE = BeforeValidator(_as_list)
_NOT_EMPTY = Field(min_length=1)

Size = Annotated[int, BeforeValidator(lambda value: parse_size(str(value)))]
Share = Annotated[float, Field(ge=0, le=1)]
Pattern = Annotated[Compiled, PlainValidator(compile_pattern)]
Pair = Annotated[str, Field(min_length=2, max_length=2)]
# An extension, or a part of a domain.
Lowered = Annotated[str, Field(min_length=1), AfterValidator(lambda text: text.lower().strip(" ."))]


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

    extensions: list[Lowered]
    disc_images: frozenset[Lowered] = frozenset()
    releases: list[ReleaseRule]
    otherwise: Category


class Script(_Section):
    """An entry of `languages`: a name that matches the pattern is in this language."""

    language: Language
    pattern: Pattern


class SiteNames(_Section):
    """The `site_names` section: what the name of a web site looks like."""

    prefixes: list[Lowered]
    endings: list[Lowered]
    doubtful_endings: list[Lowered]
    word_endings: list[Lowered] = []
    brackets: list[Pair]
    title_brackets: list[Pair] = []
    slogan: Pattern | None = None
    keep: list[Lowered]


class Advert(_Section):
    """An entry of `advertising`: the conditions that a file must all meet to be left out."""

    what: str = ""
    extensions: frozenset[Lowered] = frozenset()
    path: Pattern | None = None
    name: Pattern | None = None
    beside_site: Pattern | None = None
    except_name: Pattern | None = None
    lapses_beside: frozenset[Lowered] = frozenset()
    only_in: frozenset[Category] = frozenset()
    max_size: Size = 2**63
    max_files: int = Field(2**63, ge=0)
    max_share: Share = 1

    @property
    def needs_all_files(self) -> bool:
        """Whether the rule compares a file with the rest of its torrent."""
        return bool(self.model_fields_set & {"max_files", "max_share", "lapses_beside"})

    @model_validator(mode="after")
    def _picks_something(self) -> "Advert":
        if not (self.extensions or self.path or self.name or self.beside_site):
            raise ValueError("needs extensions, path, name or beside_site")
        return self


class _WithSizes(_Section):
    min_size: Size = 0
    max_size: Size = 2**63

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min_size > self.max_size:
            raise ValueError("min_size is above max_size")
        return self


class FileCondition(_WithSizes):
    """What a torrent's files must be like. The share is that of all which pass the other tests."""

    extensions: Annotated[frozenset[Lowered], _NOT_EMPTY, _ONE_OR_MORE] = frozenset()
    path: Pattern | None = None
    except_path: Pattern | None = None
    min_share: Share = 0
    max_share: Share = 1


class Condition(_WithSizes):
    """What a torrent must be like. It must pass every test that is given."""

    what: str = ""
    category: Annotated[frozenset[Category], _NOT_EMPTY, _ONE_OR_MORE] = frozenset()
    language: Annotated[frozenset[Language], _NOT_EMPTY, _ONE_OR_MORE] = frozenset()
    name: Pattern | None = None
    private: bool | None = None
    files: FileCondition | None = None
    unless: Annotated[list["Condition"], _ONE_OR_MORE] = []

    @property
    def in_words(self) -> str:
        """What a torrent that meets it is like."""
        return self.what or f"it passes the tests of {', '.join(sorted(self.model_fields_set))}"

    @model_validator(mode="after")
    def _tests_something(self) -> "Condition":
        if not self.model_fields_set - {"what"}:
            raise ValueError("needs a test, such as name, category or files")
        return self


class LabelRule(_Section):
    """An entry of `labels`. A torrent gets the label if it meets any of the conditions."""

    name: Annotated[str, AfterValidator(label_name)]
    action: Literal["keep", "skip"] = "keep"
    when: Annotated[list[Condition], _ONE_OR_MORE] = []
    also: Annotated[list[Condition], _ONE_OR_MORE] = []  # to add to a built-in label's


class SubcategoryRule(_Section):
    """An entry of `subcategories`."""

    name: Subcategory
    when: Annotated[list[Condition], _ONE_OR_MORE]


class RulesFile(_Section):
    """A whole rules file. The built-in `rules.yaml` explains each section."""

    categories: dict[Category, list[Lowered]]
    program_data: list[Lowered]
    min_sizes: dict[Lowered, Size]
    subcategories: list[SubcategoryRule]
    archives: Archives
    languages: list[Script]
    site_names: SiteNames
    advertising: list[Advert]
    labels: list[LabelRule] = Field(max_length=_MOST_LABELS)
    refused_terms: list[Annotated[str, AfterValidator(_has_words)]]

    @field_validator("labels")
    @classmethod
    def _one_rule_each(cls, labels: list[LabelRule]) -> list[LabelRule]:
        names = [each.name for each in labels]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is given twice; list its conditions under one `when`")
        return labels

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

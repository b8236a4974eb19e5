"""Narrows a search to the rows of words that each database's index gives for it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    case,
    cast,
    column,
    func,
    literal_column,
    or_,
    select,
    table,
    true,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from infoant.catalogue.postings import uses_postings
from infoant.catalogue.spelling import BREAK
from infoant.catalogue.tables import POSTING_LENGTH
from infoant.search.matching import Matcher, Subject
from infoant.search.query import Query
from infoant.search.terms import PREFIX, Group

_SAMPLE = 1000  # the latest rows, which show how common a word is
_RARE, _COMMON = 3, 20  # of those


class TextIndex:
    has_repeats = False  # among its candidates

    def __init__(self, connection: Connection, subject: Subject) -> None:
        self._connection, self._subject = connection, subject
        self._words = subject.words_id.table
        self._counts: dict[tuple[Group, bool], int] = {}
        # In this form, sorting by id does not tempt the planner to read the table in order.
        self.id: ColumnElement[int] = subject.words_id + literal_column("0")

    def candidates(self, query: Query, labels: Sequence[Group]) -> Select[Any]:
        """Selects ids from the table of words: all that match, and perhaps more.

        It needs a label or something wanted.
        """
        raise NotImplementedError

    def _worth_asking(self, query: Query) -> Sequence[Group]:
        """A prefix makes an index read all that it has for it, however rare the other words."""
        prefixed = [each for each in query.wanted if any(term.endswith(PREFIX) for term in each)]
        if not (prefixed and query.wanted[1:]):
            return query.wanted
        counts = self._sample([(group, query.in_name) for group in query.wanted])
        if min(counts) > _RARE:
            return query.wanted
        pairs = zip(query.wanted, counts, strict=True)
        return [group for group, count in pairs if count < _COMMON or group not in prefixed]

    def _sample(self, asked: Sequence[tuple[Group, bool]]) -> list[int]:
        """How many of the latest rows have each group: in the name, if it says so."""
        if new := [each for each in dict.fromkeys(asked) if each not in self._counts]:
            latest = select(self._words).order_by(self._subject.words_id.desc()).limit(_SAMPLE)
            words, matcher = latest.subquery().c, Matcher(self._connection, self._subject)
            tests = (
                matcher.has_any(words.name_words if in_name else words.all_words, group)
                for group, in_name in new
            )
            counts = select(*(func.count(case((test, 1))) for test in tests))
            self._counts.update(zip(new, self._connection.execute(counts).one(), strict=True))
        return [self._counts[each] for each in asked]


class _Fts5(TextIndex):
    """SQLite's index, filled by triggers. The words of a name are also indexed after a "^"."""

    def __init__(self, connection: Connection, subject: Subject) -> None:
        super().__init__(connection, subject)
        self._fts = table(subject.fts, column("rowid"), column(subject.fts))
        self.id = self._fts.c.rowid  # it gives them in this order at no cost

    def candidates(self, query: Query, labels: Sequence[Group]) -> Select[Any]:
        wanted = [self._any_of(each, query.in_name) for each in self._worth_asking(query)]
        match = " AND ".join([*wanted, *map(self._any_of, labels)])
        if unwanted := [term for term in query.unwanted if not term.endswith(PREFIX)]:
            match += f" NOT {self._any_of(unwanted)}"
        # The sum keeps the index as the outer loop.
        rows = self._fts.join(self._words, self._subject.words_id == self.id + literal_column("0"))
        found = self._fts.c[self._subject.fts].match(match)
        return select(self._subject.words_id).select_from(rows).where(found)

    @staticmethod
    def _any_of(terms: Iterable[str], in_name: bool = False) -> str:
        marked = (f" {term}".replace(" ", " ^") if in_name else term for term in terms)
        quoted = (f'"{term[:-1]}"*' if term.endswith(PREFIX) else f'"{term}"' for term in marked)
        return f"({' OR '.join(quoted)})"


class _Gin(TextIndex):
    """PostgreSQL's index. It has no word positions, so a phrase is asked for as its words."""

    def __init__(self, connection: Connection, subject: Subject) -> None:
        super().__init__(connection, subject)
        # The planner can only guess how common a set of words is; the finder knows.
        connection.exec_driver_sql(
            "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL work_mem = '32MB'; "
            "SET LOCAL max_parallel_workers_per_gather = 0"
        )

    def candidates(self, query: Query, labels: Sequence[Group]) -> Select[Any]:
        wanted = list(map(self._any_of, self._worth_asking(query)))
        anywhere = [*map(self._any_of, labels), *([] if query.in_name else wanted)]
        if anywhere:  # exclusions alone would make PostgreSQL read the whole index
            anywhere += [f"!'{term}'" for term in query.unwanted if not {" ", PREFIX} & set(term)]
        asked = {
            self._words.c.all_words: anywhere,
            self._words.c.name_words: wanted * query.in_name,
        }
        tests = (self._has(text, terms) for text, terms in asked.items() if terms)
        return select(self._subject.words_id).where(*tests)

    @staticmethod
    def _any_of(group: Group) -> str:
        phrases = (
            " & ".join(
                f"'{word[:-1]}':*" if word.endswith(PREFIX) else f"'{word}'" for word in words
            )
            for words in map(_words_of, group)
        )
        return f"({' | '.join(phrases)})"

    @staticmethod
    def _has(text: ColumnElement[str], terms: list[str]) -> ColumnElement[Any]:
        """The left side is the expression that the migration indexed."""
        words = func.string_to_array(func.btrim(text), literal_column("' '"))
        return func.array_to_tsvector(words).bool_op("@@")(cast(" & ".join(terms), TSQUERY))


class _Postings(TextIndex):
    """Our own index, on MySQL and SQL Server. Only the rarest word is looked up."""

    has_repeats = True

    def candidates(self, query: Query, labels: Sequence[Group]) -> Select[Any]:
        asked = [(each, query.in_name) for group in query.wanted for each in _word_by_word(group)]
        asked += [(group, False) for group in labels]
        counts = self._sample(asked) if asked[1:] else [0]
        group, in_name = asked[counts.index(min(counts))]
        postings = self._subject.postings
        rows = postings.join(self._words, self._subject.words_id == postings.c.words_id + 0)
        found = select(self._subject.words_id).select_from(rows).where(or_(*map(self._is, group)))
        found = found.prefix_with("STRAIGHT_JOIN", dialect="mysql")
        return found.where(postings.c.in_name == true()) if in_name else found

    def _is(self, term: str) -> ColumnElement[bool]:
        word, start = self._subject.postings.c.word, term.rstrip(PREFIX)[:POSTING_LENGTH]
        return word.like(f"{start}%") if term.endswith(PREFIX) else word == start  # no word has a %


def _words_of(term: str) -> list[str]:
    return [word for word in term.split() if word != BREAK]


def _word_by_word(group: Group) -> Iterator[Group]:
    """Groups without phrases. Whatever matches the group matches each of them."""
    terms = list(map(_words_of, group))
    for at in range(max(map(len, terms))):
        yield tuple(words[at % len(words)] for words in terms)


def text_index(connection: Connection, subject: Subject) -> TextIndex:
    own = _Fts5 if connection.dialect.name == "sqlite" else _Gin
    return (_Postings if uses_postings(connection) else own)(connection, subject)

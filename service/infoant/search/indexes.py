"""Narrows a search to the rows of words that each database's index gives for it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    cast,
    column,
    func,
    literal_column,
    or_,
    select,
    table,
    true,
)

from infoant.catalogue.tables import POSTING_LENGTH
from infoant.search import sample
from infoant.search.matching import Subject
from infoant.search.postings import uses_postings
from infoant.search.query import Query
from infoant.search.spelling import BREAK
from infoant.search.terms import PREFIX, Group

_ENTRIES_FOR_A_ROW = 80  # the index entries that can be read in the time of testing one row
_UNSEEN = 0.3  # the rows to assume where the sample has none, since the table may have some


class _Asked(NamedTuple):
    """A group of terms to look up, and whether one must be in the name."""

    group: Group
    in_name: bool = False


class Candidates(NamedTuple):
    """A statement that selects the ids of all matches, and perhaps of other rows."""

    rows: Select[Any]
    untested: Query  # what the index has not settled, and so must be tested on each row


class TextIndex:
    """A database's text index, which gives the rows that may match a query."""

    has_repeats = False  # whether it may give one row several times
    is_ordered = False  # whether it gives rows in the order of ids, and so can stop early

    def __init__(self, connection: Connection, subject: Subject) -> None:
        self.sample = sample.Sample(connection, subject)
        # In this form, sorting by id does not tempt the planner to read the table in order.
        self.id: ColumnElement[int] = subject.words_id + literal_column("0")
        self._subject = subject
        self._words = subject.words_id.table

    def candidates(self, query: Query, facets: Sequence[Group]) -> Candidates:
        """Returns the rows that may match. There must be at least one facet or wanted term."""
        unwanted = [term for term in query.unwanted if not term.endswith(PREFIX)]
        chosen = self._choose(_asked_for(query, facets))
        untested = (each for each in query.wanted if not self._settles(each, query.in_name, chosen))
        return Candidates(self._select(chosen, unwanted), replace(query, wanted=tuple(untested)))

    def entries_read(self, query: Query, facets: Sequence[Group]) -> int:
        """Returns about how many of the index's entries a lookup reads, however few rows match."""
        chosen = self._choose(_asked_for(query, facets))
        found = (self.sample.having(each.group, in_name=each.in_name) for each in chosen)
        return self.sample.step * sum(map(len, found))

    def matches(self, query: Query) -> Select[Any] | None:
        """Returns a statement for exactly the matches, if the index alone can give them quickly."""
        return None

    def _choose(self, asked: list[_Asked]) -> list[_Asked]:
        """Returns what to look up in order to find these groups."""
        return self._worth_asking(asked)

    def _settles(self, group: Group, in_name: bool, chosen: list[_Asked]) -> bool:
        """Returns whether each row that the lookup gives is sure to have a term of the group."""
        return _Asked(group, in_name) in chosen and " " not in "".join(group)

    def _select(self, chosen: list[_Asked], unwanted: list[str]) -> Select[Any]:
        raise NotImplementedError

    def _worth_asking(self, asked: list[_Asked]) -> list[_Asked]:
        """Returns the groups to look up, the rarest first.

        A common group is left out if testing the rows that the others give is quicker.
        """
        if not asked[1:]:
            return asked
        rows = {each: self.sample.having(each.group, in_name=each.in_name) for each in asked}
        rarest, *others = sorted(asked, key=lambda each: len(rows[each]))
        chosen = [rarest]
        left = rows[rarest]
        for each in others:
            spared = max(len(left - rows[each]), _UNSEEN)
            if len(rows[each]) < _ENTRIES_FOR_A_ROW * spared:
                chosen.append(each)
                left = left & rows[each]
        return chosen


class _Fts5(TextIndex):
    """SQLite's index, filled by triggers. The words of a name are also indexed after a "^"."""

    is_ordered = True

    def __init__(self, connection: Connection, subject: Subject) -> None:
        super().__init__(connection, subject)
        self._fts = table(subject.fts, column("rowid"), column(subject.fts))
        self.id = self._fts.c.rowid

    def matches(self, query: Query) -> Select[Any] | None:
        asked = _asked_for(query)
        if BREAK in "".join(chain(*query.wanted)) or len(self._worth_asking(asked)) < len(asked):
            return None
        return select(self.id).where(self._match(asked, query.unwanted))

    def _choose(self, asked: list[_Asked]) -> list[_Asked]:
        # Every row has a BREAK, so a phrase with one is slow, and is asked for as its words.
        whole = [each for each in asked if BREAK not in "".join(each.group)]
        return self._worth_asking(whole + _as_words([each for each in asked if each not in whole]))

    def _select(self, chosen: list[_Asked], unwanted: list[str]) -> Select[Any]:
        # Adding 0 stops SQLite from seeking the index by id, so the index stays the outer loop.
        rows = self._fts.join(self._words, self._subject.words_id == self.id + literal_column("0"))
        return select(self._subject.words_id).select_from(rows).where(self._match(chosen, unwanted))

    def _match(self, asked: list[_Asked], unwanted: Sequence[str]) -> ColumnElement[bool]:
        text = " AND ".join(self._any_of(*each) for each in asked)
        text += f" NOT {self._any_of(unwanted)}" if unwanted else ""
        return self._fts.c[self._subject.fts].match(text)

    @staticmethod
    def _any_of(terms: Iterable[str], in_name: bool = False) -> str:
        """Returns the FTS5 expression that matches any of the terms."""
        marked = (f" {term}".replace(" ", " ^") if in_name else term for term in terms)
        quoted = (f'"{term[:-1]}"*' if term.endswith(PREFIX) else f'"{term}"' for term in marked)
        return f"({' OR '.join(quoted)})"


class _Gin(TextIndex):
    """PostgreSQL's index. It has no word positions, so a phrase is asked for as its words."""

    def __init__(self, connection: Connection, subject: Subject) -> None:
        super().__init__(connection, subject)
        # The finder has already chosen the index from a sample, so the planner may not overrule it.
        connection.exec_driver_sql(
            "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL work_mem = '32MB'; "
            "SET LOCAL max_parallel_workers_per_gather = 0"
        )

    def _select(self, chosen: list[_Asked], unwanted: list[str]) -> Select[Any]:
        anywhere: list[str] = []
        in_name: list[str] = []
        for each in chosen:
            (in_name if each.in_name else anywhere).append(self._any_of(each.group))
        if anywhere:  # exclusions alone would make PostgreSQL read the whole index
            anywhere += [f"!'{term}'" for term in unwanted if " " not in term]
        columns = (self._words.c.all_words, anywhere), (self._words.c.name_words, in_name)
        tests = (self._has(text, terms) for text, terms in columns if terms)
        return select(self._subject.words_id).where(*tests)

    @staticmethod
    def _any_of(group: Group) -> str:
        """Returns the tsquery text that matches any term of the group."""
        phrases = (
            " & ".join(
                f"'{word[:-1]}':*" if word.endswith(PREFIX) else f"'{word}'" for word in words
            )
            for words in map(_words_of, group)
        )
        return f"({' | '.join(phrases)})"

    @staticmethod
    def _has(text: ColumnElement[str], terms: list[str]) -> ColumnElement[Any]:
        """Returns the condition that `text` has the terms, written as the GIN index has it."""
        from sqlalchemy.dialects.postgresql import TSQUERY  # slow to import for other databases

        words = func.string_to_array(func.btrim(text), literal_column("' '"))
        return func.array_to_tsvector(words).bool_op("@@")(cast(" & ".join(terms), TSQUERY))


class _Postings(TextIndex):
    """Our own index, on MySQL and SQL Server. Only the rarest word is looked up."""

    has_repeats = True

    def _choose(self, asked: list[_Asked]) -> list[_Asked]:
        return self._worth_asking(_as_words(asked))[:1]

    def _settles(self, group: Group, in_name: bool, chosen: list[_Asked]) -> bool:
        return False  # A posting has only the start of a long word.

    def _select(self, chosen: list[_Asked], unwanted: list[str]) -> Select[Any]:
        [(group, in_name)] = chosen
        postings = self._subject.postings
        rows = postings.join(self._words, self._subject.words_id == postings.c.words_id + 0)
        found = select(self._subject.words_id).select_from(rows).where(or_(*map(self._is, group)))
        found = found.prefix_with("STRAIGHT_JOIN", dialect="mysql")
        return found.where(postings.c.in_name == true()) if in_name else found

    def _is(self, term: str) -> ColumnElement[bool]:
        word = self._subject.postings.c.word
        start = term.rstrip(PREFIX)[:POSTING_LENGTH]
        return word.like(f"{start}%") if term.endswith(PREFIX) else word == start  # no word has a %


def _asked_for(query: Query, facets: Sequence[Group] = ()) -> list[_Asked]:
    return [*(_Asked(group, query.in_name) for group in query.wanted), *map(_Asked, facets)]


def _words_of(term: str) -> list[str]:
    return [word for word in term.split() if word != BREAK]


def _as_words(asked: list[_Asked]) -> list[_Asked]:
    """Returns groups of single words in place of groups with phrases. They match no fewer rows."""
    phrases = ((list(map(_words_of, group)), in_name) for group, in_name in asked)
    return [
        _Asked(tuple(words[at % len(words)] for words in terms), in_name)
        for terms, in_name in phrases
        for at in range(max(map(len, terms)))
    ]


def text_index(connection: Connection, subject: Subject) -> TextIndex:
    """Returns the text index for the connection's kind of database."""
    own = _Fts5 if connection.dialect.name == "sqlite" else _Gin
    return (_Postings if uses_postings(connection) else own)(connection, subject)

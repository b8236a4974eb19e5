import logging

import pytest

from infoant.core.settings import Settings
from infoant.jobs.work import Item, Outcome
from infoant.torrents.batch_reading import BatchReader
from infoant.torrents.metadata.envelope import open_envelope
from infoant.torrents.reading import Reader
from infoant.torrents.sources.protocol import Offer
from tests.support.catalogues import RULES
from tests.support.torrents import torrent

MEGABYTE = {"pieces": b"." * 2**20}


class BuggyReader(Reader):
    def record_of(self, metadata, *others):
        assert metadata.name != "bug"
        return super().record_of(metadata, *others)


@pytest.fixture
def reader():
    return BatchReader(BuggyReader(RULES, Settings(max_files=1, over_max_files="skip")))


def add(reader, made):
    return reader.add(Item(0, 0, made.hash), Offer(open_envelope(made.data, made.hash), "test"))


def test_each_torrent_of_a_batch_gets_its_own_answer(reader):
    made = [torrent(info={"name": None}), torrent("a"), torrent("b", [("c", 1), ("d", 1)])]
    unreadable, good, too_large = answers = reader.answers([add(reader, each) for each in made])
    assert [each.item.text for each in answers] == [each.hash for each in made]
    assert (unreadable.outcome, too_large.outcome) == (Outcome.PARSE_ERROR, Outcome.SKIPPED)
    assert good.value.record.name == "a"


def test_few_bytes_wait_while_the_database_takes_nothing(reader):
    fetched = [add(reader, torrent(info=MEGABYTE)) for _ in range(21)]
    assert sum(len(each.offer.envelope.info_bytes) for each in fetched if each.offer) < 4 * 2**20


def test_a_torrent_is_read_once_though_its_batch_is_stored_again(reader, caplog):
    fetched = [add(reader, torrent(info=MEGABYTE)) for _ in range(3)]
    with caplog.at_level(logging.INFO, "infoant"):
        assert reader.answers(fetched) == reader.answers(fetched)
        add(reader, torrent(info=MEGABYTE))
    assert caplog.text.count("match.started") == 3


def test_a_bug_is_raised_only_for_the_torrent_that_meets_it(reader):
    bad = add(reader, torrent("bug"))
    others = [add(reader, torrent(str(number), info=MEGABYTE)) for number in range(5)]
    assert [each.value.record.name for each in reader.answers(others)] == list("01234")
    with pytest.raises(AssertionError):
        reader.answers([bad])

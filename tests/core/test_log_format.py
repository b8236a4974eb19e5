import logging

import pytest

from infoant.logs import LineFormatter


@pytest.mark.parametrize("date_format", [None, "%H.%M"])
def test_lines_are_those_of_pythons_own_formatter(date_format):
    ours, theirs = (
        each("%(asctime)s %(message)s", date_format) for each in (LineFormatter, logging.Formatter)
    )
    for created in (0.5, 1e9 + 0.007, 1e9 + 0.999, 1e9 + 1, 1e9):
        record = logging.makeLogRecord({"created": created, "msecs": created % 1 * 1000})
        assert ours.format(record) == theirs.format(record)

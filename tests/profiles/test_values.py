import contextlib
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infoant.profiles.values import (
    read_date,
    read_datetime,
    read_duration,
    read_integer,
    read_number,
)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "PT1H2M3S",
            "P0Y0M0DT1H2M3.5S",
            "P00H62M03S",
            "PT0M3723S",
            "T1H2M3S",
            "pt1h2m3s",
            "3723",
            " 3723.4 ",
        ),
        *(
            "1:02:03",
            "62:03",
            "PT01:02:03",
            "1h 2m 3s",
            "1 hour, 2 minutes, 3 seconds",
            "1小时2分3秒",
            "62 min 3",
        ),
    ],
)
def test_durations(text):
    assert read_duration(text) == 3723


@pytest.mark.parametrize(
    "text",
    [
        *(
            "2015-02-20",
            "2015-02-20T23:59:00-08:00",
            "2015-02-20T00:10:00+0900",
            "2015/2/20 10:00",
            "20150220",
        ),
        *(
            "发布于 2015年02月20日",
            "20.02.2015",
            "02/20/2015",
            "20/02/2015",
            "Feb 20, 2015",
            "1424426400",
        ),
        *("Published on 20th February 2015", "Fri, 20 Feb 2015 23:30:00 -0800", "1424426400000"),
        *("Fri Feb 20 2015 23:30:00 GMT-0800 (PST)", "Fri Feb 20 23:30:00 PST 2015"),
    ],
)
def test_dates_are_taken_as_written(text):
    assert read_date(text) == date(2015, 2, 20)


def test_an_ambiguous_date_needs_a_format():
    with pytest.raises(ValueError, match="day or month first"):
        read_date("01/02/2024")
    with pytest.raises(ValueError, match="day or month first"):
        read_date("01/02/24")
    assert read_date("01/02/2024", "%d/%m/%Y") == date(2024, 2, 1)


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (read_integer, "1,234,567 views", 1234567),
        (read_integer, "1.234.567 Aufrufe", 1234567),
        (read_integer, "1.234", 1234),
        (read_integer, "1\xa0234", 1234),
        (read_integer, "UserPlays:42", 42),
        (read_integer, "1.1K", 1100),
        (read_integer, "播放 3.5万次", 35000),
        (read_integer, "In stock (22 available)", 22),
        (read_integer, str(2**63 - 1), 2**63 - 1),
        (read_number, "£1,051.77", 1051.77),
        (read_number, "1.051,77 €", 1051.77),
        (read_number, "0,125", 0.125),
        (read_number, "$.99", 0.99),
        (read_number, "No.5", 5),
        (read_integer, "3 million views", 3_000_000),
        (read_integer, "12 тыс. просмотров", 12_000),
        (read_integer, "1億2345万", 123_450_000),
        (read_duration, "1h30", 5400),
        (read_duration, "Duration: 4:01 min", 241),
        (read_date, "1.2.24", date(2024, 2, 1)),
    ],
)
def test_numbers(read, text, value):
    assert read(text) == value


@pytest.mark.parametrize(
    ("read", "text"),
    [
        *((read_duration, each) for each in ("", "PT", "soon", "-5", "P1Y", "9" * 30)),
        *(
            (read_date, each)
            for each in ("", "2015", "March 2015", "2 days ago", "0000-00-00", "2015-02-30")
        ),
        *((read_integer, each) for each in ("none", "4.5", "9" * 30)),
    ],
)
def test_what_is_not_a_value_is_not_guessed(read, text):
    with pytest.raises(ValueError, match="is not a"):
        read(text)


@given(st.text("0123456789.,:-/ PTHMSk万Feb٣", max_size=24))
def test_any_text_gives_a_value_or_a_value_error(text):
    for read in (read_duration, read_date, read_integer, read_number):
        with contextlib.suppress(ValueError):
            assert isinstance(read(text), int | float | date)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2010-09-13 14:22", "2010-09-13T14:22:00"),
        ("2010-09-13", "2010-09-13T00:00:00"),
        ("2010-09-13T14:22:05.250+02:00", "2010-09-13T14:22:05+02:00"),
        ("2010-09-13T23:22:05Z", "2010-09-13T23:22:05+00:00"),
        ("Mon, 13 Sep 2010 14:22:05 -0700", "2010-09-13T14:22:05-07:00"),
        ("Sep 13, 2010 at 12:05 AM", "2010-09-13T00:05:00"),
        ("2010年9月13日 下午2:22", "2010-09-13T14:22:00"),
        ("1284387720", "2010-09-13T14:22:00+00:00"),
    ],
)
def test_a_datetime_keeps_its_time(text, moment):
    assert read_datetime(text).isoformat() == moment

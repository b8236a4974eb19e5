import contextlib
import json
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infoant.profiles.dates import read_date, read_datetime
from infoant.profiles.fields import Field
from infoant.profiles.numbers import read_integer, read_number
from infoant.profiles.page import Page
from infoant.profiles.values import MAX_TEXT_LENGTH, read_duration
from tests.support import SAMPLES, needs_samples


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
            for each in ("", "2015", "March 2015", "2 years ago", "0000-00-00", "2015-02-30")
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
        ("20100913T142200Z", "2010-09-13T14:22:00+00:00"),
        ("Sep 13, 2010 at 2 PM", "2010-09-13T14:00:00"),
        ("2010年9月13日 晚上8:22", "2010-09-13T20:22:00"),
        ("2010-09-13 14:22 (UTC+8)", "2010-09-13T14:22:00+08:00"),
        ("2010-09-13 14:22:00 EST", "2010-09-13T14:22:00-05:00"),
        ("2010-09-13 10:22-11:30", "2010-09-13T10:22:00"),
        ("14:22-13.09.2010", "2010-09-13T14:22:00"),
        ("1284387720", "2010-09-13T14:22:00+00:00"),
    ],
)
def test_a_datetime_keeps_its_time(text, moment):
    assert read_datetime(text).isoformat() == moment


def value_of(html, lang, kind, name="v", **field):
    """The value of an element's content, or None, as a field of that type reads it."""
    root = f"<html lang={lang}>" if lang else "<html>"
    page = Page(
        "http://a.example/", "text/html; charset=utf-8", f"{root}<div id=v>{html}</div>".encode()
    )
    field = Field(**{"css": "#v", "type": kind} | field)
    field.note_name(name)
    try:
        value = field.read(page)
    except ValueError as cause:
        return None if "'" in str(cause) else cause  # the cause must quote the text
    return value.isoformat() if isinstance(value, date) else value


@needs_samples
def test_the_sample_values():
    samples = map(json.loads, (SAMPLES / "inputs/values.jsonl").read_text().splitlines())
    for sample in samples:
        assert value_of(sample["html"], sample["lang"], sample["type"]) == sample["value"], sample


@pytest.mark.parametrize(
    ("html", "lang", "value"),
    [
        *((each, "de", 1299) for each in ("1.299 €", "€ 1.299,00", "EUR 1.299,-", "1 299 €*")),
        *((each, "en", 1299) for each in ("1.299 €", "$1,299", "Rs. 1,299/-", "Rp1.299")),
        *((each, None, 1299) for each in ("1.299 €", "$1,299", "1,299円", "1.299đ", "1'299.-")),
        *(
            (each, "en", 19.99)
            for each in (
                "$19<sup>99</sup>",
                "$19.<sup>99</sup>",
                "$19⁹⁹",
                "<b>$</b><b>19</b> <i>99</i>",
                "$19.99<sup>1</sup>",
                "<del>$25</del><ins>$19.99</ins>",
                '<i style="text-decoration: line-through">$25</i>$19.99',
                "<i>$19.99</i><i>$19.99</i>",
                "Save 20% £19.99",
                "2 for $19.99",
                "$19.99 / 100 g",
                "$19.99 ($4.00/kg)",
                "Socks - $19.99",
                "USD19.99",
            )
        ),
        ("1.299<sup>99</sup> €", "de", 1299.99),
        ("<del>$30.00</del> <i>Original price was: $30.00.</i><ins>$24.00</ins>", "en", 24),
        ("<del>30,00 €</del> <i>Preis war: 30,00 €</i><ins>24,00 €</ins>", "de", 24),
        ("1万9800円", "ja", 19800),
        ("1만 2,900원", "ko", 12900),
        ("₹ २,४९९", "hi", 2499),
        ("19'95 €", "es", 19.95),
        ("49:90 kr/st", "sv", 49.9),
        ("-,99 €", "de", 0.99),
        ("12,500 DT", "fr", 12.5),
        ("99¢", "en", None),
        ("19 € 99", "fr", 19.99),
        ("1 299,50 zł", "pl", 1299.5),
        ("R$ 1.299,90", "pt-BR", 1299.9),
        ("₹1,29,999.00", "en-IN", 129999),
        ("KWD 1.250", None, 1.25),
        ("١٢٫٥٠ ر.س", "ar", 12.5),
        ("-£5.00", "en", -5),
        ("£-5.00", "en", -5),
        ("−5,00 €", "de", -5),
        ("£1.2m", "en", 1_200_000),
        ("1,2 M€", "fr", 1_200_000),
        ("1.85m", "en", 1.85),
        ("50 m²", "en", 50),
        ("4.5 out of 5", "en", 4.5),
        ("4,5/5", "de", 4.5),
        ("15%", "en", 15),
        *(
            (each, "en", 24)
            for each in (
                "Was $30 Now $24",
                "Now $24 Was $30",
                "RRP £30 <b>£24</b> You save £6",
                "Regular price $30 Sale price $24",
                "<i class=price--old>$30</i><i>$24</i>",
                "<i class=old-price>$24</i>",
                "$24 + $5 shipping",
                "$24 or 4 payments of $6",
                "£24 (£20 ex VAT)",
                "24 € statt 30 €",
                "De: R$ 30 Por: R$ 24",
                "R$ 24 em até 3x de R$ 8",
                "原價 $30 特價 $24",
            )
        ),
        ("$24 $30", "en", None),
        ("₹649 M.R.P.: ₹1,299", "en-IN", 649),
        ("Regular price €12,00 <i>€4,80/100g</i>", "de", 12),
        ("CA$25.00 US$18.50", "en", None),
        ("De 10 € a 25 €", "es", None),
        ("£100 (£120 inc VAT)", "en", None),
        ("RRP <s>£30</s> £24 or 3 for £60", "en", None),
        ("Adviesprijs 199,- <b>169,-</b>", "nl", 169),
        ("169,- - 199,-", "nl", None),
        ("<i class=font-normal>$24</i> <i class=grey>$30</i>", "en", None),
        ("Was $30, you save $6", "en", None),
        ("48,90 лв. / 25,00 €", "bg", None),
        ("10 - 25 €", "de", None),
        ("1.299", None, None),
        ("$1,299", "es", None),
        ("2700 K", "en", None),
        ("1.2.3", "en", None),
        ("Sold out", "en", None),
    ],
)
def test_prices_and_measures(html, lang, value):
    assert value_of(html, lang, "float") == value


@pytest.mark.parametrize(
    ("html", "value"),
    [
        ("Only 3 left in stock", None),
        ("SKU: 48213", None),
        ("Free shipping on orders over $50", None),
        ("$10 off", None),
        ("Price on request, ref 4521", None),
        ("Free delivery £24.99", 24.99),
        ("Price: 25", 25),
        ("Only 19.99", 19.99),
        ("1500 тенге", 1500),
        ("From $5", 5),
    ],
)
def test_a_price_field_takes_no_other_number(html, value):
    assert value_of(html, "en", "float", name="sale_price") == value


@pytest.mark.parametrize(
    ("html", "lang", "value"),
    [
        ("48 mil", "pt", 48_000),
        ("48 mil. zhlédnutí", "cs", 48_000_000),
        ("48 mil", None, None),
        ("1,2 Mio. Aufrufe", "en", 1_200_000),
        ("1,5 B görüntüleme", "tr", 1500),
        ("12 k vues", "fr", 12_000),
        ("1.2m views", "en-GB", 1_200_000),
        ("12 Mitglieder", "de", 12),
        ("1,234 views", "de", 1234),
        ("12 likes, 3 comments", "en", None),
    ],
)
def test_counts(html, lang, value):
    assert value_of(html, lang, "int") == value


@pytest.mark.parametrize(
    ("html", "lang", "value"),
    [
        ("Publié le mar. 14 juin 2022 à 14h22", "fr", "2022-06-14"),
        ("14 de junio de 2022", "es", "2022-06-14"),
        ("14 июня 2022 г.", "ru", "2022-06-14"),
        ("14. Juni 2022", None, "2022-06-14"),
        ("14 juin 2022", "en", "2022-06-14"),
        ("2022. június 14.", "hu", "2022-06-14"),
        ("14 Jun 22", "en", "2022-06-14"),
        ("01/02/2024", "fr", "2024-02-01"),
        ("01/02/2024", "en-GB", "2024-02-01"),
        ("24/05/31", "ja", "2024-05-31"),
        ("04/23/17", "en", "2017-04-23"),
        ("01/02/2024", "en-US", None),
        ("05/03/2567", "th", None),
        ("۱۴۰۲/۱۲/۱۵", "fa", None),
        ("9780141439518", "en", None),
        ("24/05/31", None, None),
        ("mar. 14 juin", "fr", None),
        ("14 - 16 June 2022", "en", None),
        ("14 June 2022, updated 3 May 2023", "en", None),
        ("2022-06-14 to 2022-06-16", "en", None),
    ],
)
def test_dates_by_the_pages_language(html, lang, value):
    assert value_of(html, lang, "date") == value


@pytest.mark.parametrize(
    ("html", "lang"),
    [("3天前", None), ("发布于3天前", "zh"), ("Added 3 days ago", "en"), ("vor 3 Tagen", "de")],
)
def test_relative_dates(html, lang):
    def three_days_ago():
        return (datetime.now(UTC) - timedelta(days=3)).date().isoformat()

    assert three_days_ago() <= value_of(html, lang, "date") <= three_days_ago()


def test_a_fields_locale_beats_the_pages_and_an_attribute_is_for_machines():
    assert value_of("1,299 €", "en", "float", locale="de") == 1.299
    assert value_of("01/02/2024", "de", "date", locale="en_US") == "2024-01-02"
    assert value_of("<i lang=de>1.299</i>", "en", "float", css="i") == 1299
    assert value_of("<i content=4.125></i>", "de", "float", css="i::attr(content)") == 4.125
    with pytest.raises(ValueError, match="not a language tag"):
        Field(css="i", locale="German")


def test_a_price_that_is_struck_through_counts_only_if_it_is_asked_for():
    html = "<del><b>30</b></del><ins><b>24</b></ins>"
    selectors = ("b", "b::text", "del b")
    assert [value_of(html, "en", "float", css=each) for each in selectors] == [24, 24, 30]


def test_a_long_text_is_kept_whole_and_a_cut_is_marked():
    assert len(value_of("word " * 10_000, "en", "text")) == 49_999
    assert value_of("a" * (MAX_TEXT_LENGTH + 1), "en", "text")[MAX_TEXT_LENGTH - 2 :] == "a…"

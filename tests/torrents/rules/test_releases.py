from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infoant.core.stages import run_alone
from infoant.torrents.rules.release_model import model_release
from infoant.torrents.rules.releases import plain_release
from infoant.torrents.storage.rows import FileRecord
from tests.support import needs_samples
from tests.support.catalogues import RULES
from tests.support.releases import FIELDS, is_right, parse, samples


@needs_samples
def test_most_sample_names_have_every_field_right_and_few_films_an_episode():
    parsed = [(case, parse(case["name"])) for case in samples()]
    assert sum(is_right(*each) for each in parsed) / len(parsed) >= 0.9
    films = [got for case, got in parsed if "year" in case and not {"season", "episode"} & {*case}]
    assert sum(got.episode is not None for got in films) / len(films) < 0.02


@needs_samples
def test_most_sample_names_are_movies_when_packed():
    files = [(0, "a.rar", 10**9), (1, "a.r00", 10**9)]
    categories = [
        run_alone(RULES.describe(case["name"], files, 2 * 10**9)).category for case in samples()
    ]
    assert categories.count("movie") / len(categories) >= 0.94


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        (
            "Sintel.2010.1920x816.mkv",
            {"kind": "film", "title": "Sintel", "year": 2010, "resolution": 1080},
        ),
        (
            "Blade.Runner.2049.2017.2160p.BluRay",
            {"title": "Blade Runner 2049", "year": 2017, "episode": None},
        ),
        ("Show.S01E01-E03.720p", {"kind": "series", "season": 1, "episode": 1, "last_episode": 3}),
        ("Show.S01-S03.1080p.BluRay", {"season": 1, "last_season": 3, "episode": None}),
        ("Кухня 3 сезон 5 серия WEB-DL", {"title": "Кухня", "season": 3, "episode": 5}),
        ("Метод 2 сезон 1-8 серии WEB-DL", {"season": 2, "episode": 1, "last_episode": 8}),
        ("Show Seasons 1 to 9 DVDRip", {"season": 1, "last_season": 9}),
        ("庆余年 第二季 第05集 1080p", {"season": 2, "episode": 5}),
        ("Some.Film.2020.1080p.DTS.2x768", {"kind": "film", "season": None}),
        ("Some.Film.2020.DD5.1x48.BluRay", {"kind": "film", "episode": None}),
        ("Some.Film.2020.Part.2.2x384.BDRip", {"kind": "film", "episode": None}),
        ("Show.2005.8x11.720p.HDTV", {"title": "Show", "year": 2005, "season": 8, "episode": 11}),
        ("Show (2010) - 2x4 - Pilot [HDTV-1080p]", {"kind": "series", "season": 2, "episode": 4}),
        ("Show.2020.Sezon.2.PL.1080p", {"kind": "series", "season": 2}),
        ("Show.S41E10478.HDTV", {"season": 41, "episode": 10478}),
        ("Show.E10234.720p.mkv", {"season": None, "episode": 10234}),
        ("Show Season 1, 2 & 3 720p", {"season": 1, "last_season": 3}),
        ("Show S01+S02 (2019) 1080p", {"season": 1, "last_season": 2, "episode": None}),
        ("Show.S04.5.1.720p", {"season": 4, "last_season": 4}),
        ("[Sub] Toon Season 1 - 02 [720p].mkv", {"last_season": 1, "episode": 2}),
        ("Show Season 2 2008 1080p BluRay", {"kind": "series", "season": 2}),
        ("Open.Season.2.2008.1080p.mkv", {"kind": "film", "title": "Open Season 2", "year": 2008}),
        ("News.05.03.2025.720p.mkv", {"air_date": date(2025, 3, 5)}),
        ("News 03-24-2025 720p.mkv", {"air_date": date(2025, 3, 24)}),
        ("The.Series.of.Life.2024.07.16.720p.mkv", {"air_date": date(2024, 7, 16)}),
        ("Quay Street 3rd June 2024 1080p", {"air_date": date(2024, 6, 3)}),
        ("Feuds.Episode.1.The.Menace.1999.1080p.BluRay.mkv", {"kind": "film", "year": 1999}),
        ("Canals.2019.3of6.720p.HDTV.mkv", {"kind": "series", "episode": 3}),
        ("Dune.Part.Two.2024.1080p.WEB-DL.mkv", {"kind": "film", "episode": None}),
        ("Show.S00E05.HDTV", {"season": 0, "episode": 5}),
        (
            "News.2024.05.31.720p.HDTV",
            {"kind": "series", "title": "News", "air_date": date(2024, 5, 31)},
        ),
        ("[Sub] Toon - 07v2 [1080p].mkv", {"title": "Toon", "episode": 7, "anime": True}),
    ],
)
def test_the_usual_forms(name, fields):
    assert fields.items() <= parse(name)._asdict().items()


def test_files_say_what_a_folders_name_leaves_out():
    files = [FileRecord(n, "", f"Show.S0{n}E01.720p.mkv", 1) for n in (1, 2)]
    assert parse("Show (2010)", files).summary == "Show, series, 2010, seasons 1–2, 720p"
    files = [FileRecord(0, "", "Show.S01E02.mkv", 99), FileRecord(1, "", "Show.nfo", 1)]
    assert parse("Show (2010)", files).summary == "Show, series, 2010, season 1, episode 2"
    assert parse("[DB] Akira (1988) [Dual Audio 10bit BD1080p]", files[1:]).kind == "film"


@pytest.mark.parametrize(
    ("name", "category"),
    [
        ("[Album] Singer - 25 (2015) MP3", "music"),
        ("Band - Glue EP 2017 320kbps", "music"),
        ("[Repacks] Far Away 3 - 2012", "program"),
        ("Office 2019 [20190512]", "other"),
        ("Step7 S7 and E71 Firmware, Disk 1of2", "program"),
        ("Icons 64x64 pack", "other"),
        ("Show 1x02", "movie"),
        ("[Sub] Toon - 07 [A1B2C3D4]", "movie"),
    ],
)
def test_an_archive_is_a_movie_only_by_a_clear_sign(name, category):
    assert run_alone(RULES.describe(name, [(0, "a.rar", 10**9)], 10**9)).category == category


@given(
    st.text(
        st.characters(codec="utf-8") | st.sampled_from("sSeEx0129.-[] p"), min_size=1, max_size=30
    )
)
def test_any_name_gives_fields_that_a_database_can_hold(name):
    release = plain_release(name, ()) or model_release(name)
    assert release.kind in ("film", "series")
    assert all(0 <= (getattr(release, field) or 0) < 2**31 for field in FIELDS[1:])


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("www Example tel - Sintel 2010", "Sintel 2010"),
        ("www,1Example.phd - Sintel (2010)", "Sintel (2010)"),
        ("ww.Example.sbs - Sintel (2010)", "Sintel (2010)"),
        ("Sintel [BDRemux Example.org]", "Sintel [BDRemux]"),
        ("Sintel [BDRip 1080p from example.org]", "Sintel [BDRip 1080p]"),
        ("Sintel [Downloaded from example.org]", "Sintel"),
    ],
)
def test_a_site_goes_and_its_neighbours_stay(raw, clean):
    assert run_alone(RULES.describe(raw, [(0, "a.mkv", 1)], 1)).name == clean


def test_an_audiobook_is_a_book():
    assert run_alone(RULES.describe("Kim.m4b", [(0, "Kim.m4b", 10**8)], 10**8)).category == "book"

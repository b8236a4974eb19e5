import json

import pytest

from infoant.torrents.rules import load_rules
from tests.support import SAMPLES, needs_samples
from tests.torrents.rules.test_rules import GB, describe

MB = 10**6
FILM = "Lantern.Road.2021.1080p.BluRay.x264-GRP"


@needs_samples
def test_every_sample_of_junk():
    for line in (SAMPLES / "inputs/junk.jsonl").read_text().splitlines():
        case = json.loads(line)
        files = case.pop("files", None) or [(case["raw_name"], case.pop("size"))]
        got = describe(case.pop("raw_name"), files)
        values = {name: getattr(got, name) for name in ("name", "category", "language")}
        values |= {"labels": list(got.labels), "ads": [each.raw_path for each in got.adverts]}
        assert case.items() <= values.items(), line


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("Show.S01E04.720p.HDTV", [("Show.S01E04.scr", GB)]),
        ("Show S02E03", [("Show S02E03.mkv.lnk", 2000), ("padding", GB)]),
        ("Show_S02E03_1080p", [("play.bat", 900)]),
        ("Show Season 2 Complete 1080p", [("Season 2.exe", GB)]),
        ("Ready.Player.One.2018.1080p.WEB-DL", [("film.mkv", GB), ("Codec Setup.exe", MB)]),
        ("Lantern Road (2021)", [("film.mp4", GB), ("Player.exe", MB)]),
        ("Lantern Road", [("Lantern Road.mp4    .exe", GB)]),
        ("Singer - Album (2020) [FLAC]", [("Album.exe", 300 * MB)]),
        ("Singer - Discography MP3 320kbps", [("a.mp3", GB), ("bonus.msi", 5 * MB)]),
        ("Singer - Album (2020) [FLAC]", [("link.txt", 300)]),
        (FILM, [("film.mkv", 9 * MB)]),
        (FILM, [("film.mkv.exe.", GB)]),
        (FILM, [("film.zipx", GB)]),
        (FILM, [("play.lnk", 2000), ("video.dat", GB)]),
        ("The.Ripper.2025.1080p.x264-GRP", [("movie.exe", GB)]),
        ("Trailer.Park.Kings.S01E01.1080p.WEB", [("a.mkv", 200_000)]),
        ("Ann Reed - The Salt Road", [("The Salt Road.pdf.lnk", 2000)]),
        (FILM, [("get it here.txt", 900), ("cover.jpg", 90_000)]),
    ],
)
def test_junk_is_suspicious(name, files):
    assert list(describe(name, files).labels) == ["suspicious"]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        (FILM, [("film.mkv", GB), ("RARBG_DO_NOT_MIRROR.exe", 99), ("More.lnk", 900)]),
        (FILM, [("BDMV/STREAM/1.m2ts", GB), ("BDMV/JAR/00000.jar", MB)]),
        (FILM, [("film.rar", GB)]),
        (f"{FILM}.srt", [(f"{FILM}.srt", 90_000)]),
        ("Lantern.Road.2021.Trailer.1080p.mp4", [("a.mp4", 9 * MB)]),
        ("Toon.S01E02.480p.WEB", [("a.mkv", 12 * MB)]),
        ("Video Converter 1080p v5.2", [("setup.exe", 50 * MB)]),
        ("MP3 Cutter 3", [("cutter.exe", 5 * MB)]),
        ("Space Game + OST", [("game.exe", 5 * MB), ("data.pak", GB), ("1.mp3", MB)]),
        ("Zombie Story Season 2-RELOADED", [("setup.exe", 5 * MB), ("data.bin", GB)]),
        ("Python Course (2021)", [("1.mp4", GB), ("python.exe", 25 * MB)]),
        ("Holiday.mp4", [("Holiday.mp4", 90_000)]),
        ("Learn Python 2024 1080p Udemy", [("1.mp4", GB), ("python.exe", 25 * MB)]),
        ("Galaxy S21 USB Drivers", [("drivers.exe", 25 * MB)]),
        ("DVDFab Blu-ray Copy 13", [("dvdfab.exe", 25 * MB)]),
        ("Piano Library WAV", [("a.wav", GB), ("loader.exe", MB)]),
        ("Blu-ray Authoring Handbook", [("a.pdf", MB)]),
        ("viewer-src", [("pdf.js", MB), ("lib/viewer.pdf.js", MB)]),
        ("ZZ Pop-XXX-WEB-1999-GRP", [("a.mp3", 90 * MB)]),
        ("xXx.2002.1080p.BluRay", None),
        ("xXx.Return.of.Xander.Cage.2017.720p", None),
        ("Super.Bowl.XXX.720p.x264", None),
        ("Sex.Education.S01E01.720p", None),
        ("The Adult Swim Story 2019", None),
        ("UFC-300.Main.Card.720p", None),
    ],
)
def test_content_gets_no_label(name, files):
    assert describe(name, files).labels == {}


@pytest.mark.parametrize(
    "name",
    [
        "Studio.23.08.14.Alex.Doe.XXX.1080p.MP4-GRP.mp4",
        "Studio_23_08_14_Alex_Doe_XXX_SD.mp4",
        "Some Title 4 XXX DVDRip x264-GRP",
        "Some.Title.2019.XXX.WEB-DL.720p",
        "Some Title [XXX] (2019)",
        "Some.Title.7.XXX.2019.1080p.WEB-DL",
        "FC2-PPV-1234567.mp4",
        "(成年コミック) [作者] 題名.zip",
    ],
)
def test_adult_releases_are_told_by_their_conventions(name):
    assert list(describe(name).labels) == ["adult"]


def test_an_operators_labels_join_the_built_in_ones(tmp_path):
    (tmp_path / "r.yaml").write_text(
        """
        labels:
          - {name: suspicious, action: skip, also: {files: {extensions: ace}}}
          - {name: adult, when: []}
          - name: Big-Raw
            when:
              category: [movie, other]
              language: en
              min_size: 500M
              private: false
              name: raw
              files: {extensions: .AVI, min_size: 100M, min_share: 0.6}
        """
    )
    rules = load_rules(tmp_path / "r.yaml")
    assert rules.skipping(describe(FILM, [("a.exe", GB)], rules).labels) == "suspicious"
    assert list(describe("a.ace", rules=rules).labels) == ["suspicious"]
    assert describe("Some Title [XXX]", rules=rules).labels == {}
    big = describe("raw", [("a.avi", GB), ("b.avi", 2 * GB), ("c.mkv", GB)], rules).labels
    assert (big["big-raw"].file.path, rules.skipping(big)) == ("b.avi", None)
    assert describe("raw", [("a.avi", GB), ("c.mkv", GB)], rules).labels == {}
    assert describe("raw", [("a.avi", 400 * MB)], rules).labels == {}


@pytest.mark.parametrize(
    ("name", "subcategory"),
    [
        ("Tide.epub", "ebook"),
        ("Patrol 012.cbz", "comic"),
        ("Patrol manga v1.zip", "comic"),
        ("Tide.m4b", "audiobook"),
        ("Tide (Unabridged).mp3", "audiobook"),
        ("Piano.flac", "lossless"),
        ("Piano [FLAC].zip", "lossless"),
        ("Piano.mp3", "mp3"),
        ("Film.mkv", None),
    ],
)
def test_subcategory(name, subcategory):
    assert describe(name).subcategory == subcategory

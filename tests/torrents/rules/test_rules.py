import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infoant.core.errors import BadSetting
from infoant.core.stages import run_alone
from infoant.search.keywords import Terms
from infoant.torrents.rules import load_rules
from tests.support import SAMPLES, needs_samples

RULES = load_rules()
GB = 10**9


def describe(name, files=None, rules=RULES):
    files = files or [(name, GB)]
    return run_alone(
        rules.describe(
            name, [(at, *file) for at, file in enumerate(files)], sum(size for _, size in files)
        )
    )


def adverts(files):
    kept = {file.raw_path for file in describe("name", files).files}
    return [path for path, _ in files if path not in kept]


@needs_samples
def test_every_sample_name():
    for line in (SAMPLES / "names.jsonl").read_text().splitlines():
        case = json.loads(line)
        files = case.get("files") or [(case["raw_name"], case["size"])]
        got = describe(case["raw_name"], files)
        assert (got.name, got.category, got.language) == (
            case["name"],
            case["category"],
            case["language"],
        )
        assert adverts(files) == case["ads"]


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("【高清影视之家发布 www.example.com】流浪.2019.mkv", "流浪.2019.mkv"),
        ("[ www.Example.com ] - Sintel.2010", "Sintel.2010"),
        ("(example.org)Sintel.avi", "Sintel.avi"),
        ("{电影example.com.cn}长江.mkv", "长江.mkv"),
        ("Sintel (2010) [1080p] [EXAMPLE.MX]", "Sintel (2010) [1080p]"),
        ("Show.S01E01.720p-GRP[example.re].mkv", "Show.S01E01.720p-GRP.mkv"),
        ("Sintel.[www.example.com].2010.mkv", "Sintel.2010.mkv"),
        ("Sintel [www.example.com] 2010", "Sintel 2010"),
        ("Sintel - www.example.com - 2010", "Sintel - 2010"),
        ("dump [example.com].sqlite", "dump.sqlite"),
        ("Sintel.mkv[example.com]", "Sintel.mkv"),
        ("www.example.com.Us.2019.mkv", "Us.2019.mkv"),
        ("www.example.tv.The.Net.1995.mkv", "The.Net.1995.mkv"),
        ("WWW.EXAMPLE.CO.UK_Sintel.MKV", "Sintel.MKV"),
        ("www.1Example.pics - Sintel", "Sintel"),
        ("Sintel_www.example.net.mp4", "Sintel.mp4"),
        ("长江www.example.com.rmvb", "长江.rmvb"),
        ("example.com@长江.mp4", "长江.mp4"),
        ("[ Example.sh ] Sintel", "Sintel"),
        ("[www.night.club]长江", "长江"),
        ("[电影天堂 night.club]长江", "长江"),
        ("night.club@长江", "长江"),
        ("[night88.club]长江", "长江"),
        ("[Example.Com]Sintel", "Sintel"),
        ("www.1Example.zone.Leo.2023.mkv", "Leo.2023.mkv"),
        ("电影dy.example.com.长江.mkv", "电影.长江.mkv"),
        ("《www.example.com》长江", "长江"),
        ("forum.example.la@长江.mp4", "长江.mp4"),
        ("Sintel.2010@example.com.mkv", "Sintel.2010.mkv"),
        ("[a.example.com][bbs.example.cn]@长江", "长江"),
        ("Sintel http://example.com/get?id=1 2010.mkv", "Sintel 2010.mkv"),
        ("Sintel [https://example.pics/] 2010", "Sintel 2010"),
    ],
)
def test_site_names_leave(raw, clean):
    assert describe(raw).name == clean


@pytest.mark.parametrize(
    "name",
    [
        *("Pro C# [ASP.NET Core].pdf", "(VB.NET) Recipes", "Paint.NET.4.3.zip", "Node [Socket.IO]"),
        *(
            "[This.Is.Us] S01",
            "[Kiss.Me]",
            "[The.Net.1995]",
            "[catch.me.if.you.can]",
            "Startup.com.2001.avi",
        ),
        *(
            "BBS.The.Documentary.2005",
            "Hobbs.And.Co.mkv",
            "Awww.So.Cute.To.Me.mp4",
            "WWW.Wrestling.2019.mkv",
        ),
        *(
            "[Group-Raws] Show [BD.1080p.x264.AAC]",
            "Show-GRP[rarbg]",
            "Live@Wembley.1986.mkv",
            "Album [MP3@320]",
        ),
        *("Amazon.com - The Story.epub", "[v1.2.3] Tool", "Film (dir.cut) [en.srt]", " spaced - "),
        *("Search.WWW.2019.Complete", "Search.WWW.E01.END.mkv", "WWW.What.a.Wonderful.World.avi"),
        *(
            "《Startup.com》2001",
            "Film.[BDRip.1080p.RU].mkv",
            "Adele [2011.LIVE]",
            "C# (Json.NET)",
            "透视Amazon.com",
        ),
        *("[俱乐部之夜][night.club][1997].mkv", "[real.life]真实生活.mkv", "小世界small.world.avi"),
        *("www.example.com", "[www.example.com].mkv", "www.example.com.sqlite"),
    ],
)
def test_real_titles_stay_whole_and_no_name_is_left_empty(name):
    assert describe(name).name == name


def test_paths_are_cleaned_part_by_part():
    files = [("www.example.com/CD1 [example.org]/[example.com]01.mp3", GB), ("a//b.mp3", GB)]
    got = describe("x", files).files
    assert [(each.raw_path, each.path) for each in got] == [
        (files[0][0], "CD1/01.mp3"),
        ("a//b.mp3",) * 2,
    ]


@given(
    st.lists(
        st.sampled_from([*"[]@.-/ (长a", "www", "example", ".com", ".to", "http://", ".mkv"])
    ).map("".join)
)
def test_cleaning_never_empties_or_lengthens(text):
    got = describe(text)
    assert bool(got.name) == bool(text.strip())
    assert max(len(got.name), len(got.files[0].path)) <= len(text)


@pytest.mark.parametrize(
    ("name", "files", "category"),
    [
        ("FILM.MKV", None, "movie"),
        ("x", [("clip.mp4", 50), *((f"{n}.jpg", 10) for n in range(9))], "picture"),
        ("x", [("game.exe", 5), ("data/a.pak", GB), ("readme.txt", 50)], "program"),
        ("bootstrap.dat", None, "other"),
        ("no extension", None, "other"),
        ("x", [("a.txt", 0), ("b.txt", 0), ("c.mp3", 0)], "book"),
        ("tools.7z", None, "other"),
        ("tools.iso", None, "program"),
        ("Tool 4.3.12.zip", None, "program"),
        ("Tool", [("setup.exe", 5), ("data.zip", GB)], "program"),
        ("Holiday photos 2018.zip", None, "picture"),
        ("Photo Editor.zip", None, "program"),
        ("Essays epub.rar", None, "book"),
        ("src", [("index.ts", 4000), ("README.md", 9)], "other"),
        ("Recording.ts", None, "movie"),
        ("distro-15-DVD-x86_64.iso", None, "program"),
        ("MP3 Converter 2.0.zip", None, "program"),
        ("Blu-ray.Player.v6.1.rar", None, "program"),
        ("The.Player.1992.1080p.iso", None, "movie"),
        ("Sintel.2010.BluRay.ISO", None, "movie"),
        ("Sintel_2010_DVDRip_XviD", [("s.part1.rar", GB)], "movie"),
        ("长江1080p高清.rar", None, "movie"),
        ("Ready.Player.One.2018.BluRay.x264-GRP.rar", None, "movie"),
        ("Game + OST", [("setup.exe", 5), ("data.bin", GB)], "program"),
        ("长江 全12集.zip", None, "movie"),
        ("stuff", [("Show.S02E03.rar", GB), ("Show.S02E03.r00", GB)], "movie"),
        ("Artist - Album (2010) [FLAC].zip", None, "music"),
        ("Artist-Title-2CD-2004-GRP", [("a.001", GB)], "music"),
        ("Sintel.mkv[example.com]", None, "movie"),
    ],
)
def test_category(name, files, category):
    assert describe(name, files).category == category


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("東京の夜", "ja"),
        ("ｶﾀｶﾅ", "ja"),
        ("大韓 민국", "ko"),
        ("哈利・波特ー", "zh"),
        ("【Live】「Café」・Ｔｏｕｒ、2020。 🎸", "en"),
        ("[电影www.example.com]Sintel", "en"),
        ("Sintel Синтел", "other"),
        ("2012", "other"),
        (r"\xb3\xa4.mkv", "other"),
        *(
            (name, "other")
            for name in (
                "La.Maison.2019.FRENCH.1080p.BluRay",
                "Das.Haus.2019.German.DL.1080p",
                "Haus.S01E02.German.720p",
                "Haus.German.2019.AC3.BDRip",
                "Show.S01E02.Le.Lac.FRENCH.720p.WEB",
                "Show.S01E02.VOSTFR.720p",
                "Die Möwe kehrt zurück",
                "Große Freiheit",
                "L'été meurtrier",
                "Ngôi Nhà Bên Hồ",
                unicodedata.normalize("NFD", "Mùa hè đẹp"),
            )
        ),
        *(
            (name, "en")
            for name in (
                "The.French.Connection.1971.1080p",
                "The.Good.German.2006.1080p",
                "Show.S01E02.The.French.Mistake.720p",
                "Show.S01E02.French.Week.720p",
                "Film.2019.1080p.German.Subs",
                "Learn German in a Week",
                "Café.Stories.2016",
                "Mötley Crüe - Girls",
                "Die Hard",
            )
        ),
    ],
)
def test_language(name, language):
    assert describe(name).language == language


@pytest.mark.parametrize(
    "advert",
    [
        *(
            "www.EXAMPLE.MX.jpg",
            "【更多剧集请访问 www.example.com】.mp4",
            "Visit.URL",
            "a/site.lnk",
            "论坛.mht",
            "more.html",
            "sub/THUMBS.DB",
            ".DS_Store",
            "__MACOSX/a/._b.mkv",
        ),
        *(
            "Torrent_downloaded_from_Example.txt",
            "www.example.com.txt",
            "Example.com.txt",
            "电影天堂example.com.txt",
        ),
    ],
)
def test_what_rides_along_gets_no_row(advert):
    assert adverts([("film.mkv", GB), (advert, 300), ("readme.txt", 300), ("film.nfo", 300)]) == [
        advert
    ]


@pytest.mark.parametrize(
    "files",
    [
        [(f"[www.example.com]poem {n}.txt", 900) for n in range(3)] + [("cover.jpg", GB)],
        [(f"chapter {n}.html", 9000) for n in range(30)] + [("plates.png", GB)],
        [("index.html", 900), ("style.css", 900), ("photo.jpg", GB)],
        [("lesson 1.html", 900), ("v.mp4", GB), ("[www.example.com]cover.jpg", 900)],
        [("book.html", 900_000), ("cover.jpg", 90_000)],
        [("book.htm", 90_000), ("book.epub", 700_000), ("book.pdf", 60_000_000)],
        [("rain.csv", 60_000_000), ("codebook.html", 30_000)],
        [("episode.mkv.lnk", GB), ("sample.mkv", 20_000_000)],
        [("a.url", 100), ("b.url", 100)],
        [("Downloaded from the Sky.txt", 700_000), ("another novel.txt", 700_000)],
        [("www.example.com.url", 100)],
    ],
)
def test_content_is_not_taken_for_advertising(files):
    assert adverts(files) == []


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (["Some.BAD_word.mkv"], True),
        (["ｂａｄ－ｗｏｒｄ 2"], True),
        (["x", "folder/中文bad word中文"], True),
        (["这是禁词吗"], True),
        (["严禁 词语"], False),
        (["sinbad words"], False),
        (["bad", "word"], False),
        (["禁止词"], False),
    ],
)
def test_terms_match_whole_words_however_they_are_written(names, found):
    assert Terms(["Bad Word", "禁词"]).occur_in(names) == found


def test_the_built_in_terms_refuse_in_three_languages_and_spare_the_innocent():
    for term in ("Child.Porn", "儿童色情", "児童ポルノ"):
        assert RULES.refuse("name", [f"folder/{term}.avi"])
    assert RULES.refuse("childporn01.avi", [])
    assert RULES.refuse("儿童 色情", [])
    assert not RULES.refuse("Child Psychology", ["Sex Education S01.mkv", "儿童歌曲.mp3"])


def test_an_operators_file_replaces_the_sections_that_it_has(tmp_path):
    (tmp_path / "r.yaml").write_text("\ufeffcategories:\r\n  book: [.SQLite, 007, no]\r\n")
    rules = load_rules(tmp_path / "r.yaml")
    assert [describe(each, rules=rules).category for each in ("a.sqlite", "a.007", "a.mkv")] == [
        "book",
        "book",
        "other",
    ]
    assert describe("[example.com]a", rules=rules).name == "a"


def test_an_operators_terms_add_to_the_built_in_ones(tmp_path):
    (tmp_path / "r.yaml").write_text("refused_terms: [zebra]")
    assert all(load_rules(tmp_path / "r.yaml").refuse(each, []) for each in ("zebra", "child porn"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("categories: [\n\tx", "line 2"),
        ("categorys: {}", "categorys: is not known"),
        ("categories: {film: [mkv]}", "categories.film: Input should be 'movie'"),
        ("categories: {movie: [mkv], book: [MKV]}", "mkv is under both"),
        ("refused_terms: [a]\nrefused_terms: [b]", "line 2: refused_terms is given twice"),
        ("refused_terms: [a, '...']", r"refused_terms\[2\]: has no letter"),
        ("advertising: [{path: '('}]", r"advertising\[1\].path: is not a valid pattern"),
        ("labels: [{name: a b, when: {private: true}}]", r"labels\[1\].name: is not a label's"),
        ("labels: [{name: a}]", r"labels\[1\]: needs its conditions"),
        ("labels: [{name: a, when: {}}]", "needs a test"),
        ("labels: [{name: a, when: {min_size: big}}]", "min_size: is not a size"),
        ("labels: [{name: a, when: {files: {extensions: []}}}]", "extensions: .* at least 1"),
        ('labels: [{name: a, when: {name: "\\bweb"}}]', "needs single quotes"),
        ("labels: [{name: adult}, {name: Adult}]", "adult is given twice"),
        ("advertising: [{max_size: 5}]", "needs extensions"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, cause):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(BadSetting, match=f"INFOANT_RULES: .*r.yaml: .*{cause}"):
        load_rules(tmp_path / "r.yaml")

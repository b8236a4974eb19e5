import json
from datetime import date

import pytest

from infoant.profiles.extraction import Mismatch
from infoant.profiles.page import Page
from infoant.videos.markup import read_markup
from tests.support import SAMPLES, needs_samples


def ld(value):
    return f'<script type="application/ld+json">{json.dumps(value)}</script>'


def og(**tags):
    return "".join(
        f'<meta property="{name.replace("__", ":")}" content="{text}">'
        for name, text in tags.items()
    )


def video(name, **more):
    return {"@type": "VideoObject", "name": name, **more}


def read(html, title=""):
    return read_markup(Page("http://site.example/v/1", "text/html", html.encode()), title)


def test_each_field_comes_from_the_best_markup_that_has_it():
    counters = [
        {"interactionType": "https://schema.org/LikeAction", "userInteractionCount": 3},
        {"interactionType": {"@type": "WatchAction"}, "userInteractionCount": "1,200"},
    ]
    extraction = read(
        '<script type="application/ld+json">{broken</script>'
        + ld(
            {
                "@graph": [
                    {
                        "@type": "WebPage",
                        "video": video(
                            "Tom &amp; Jerry", duration="soon", interactionStatistic=counters
                        ),
                    }
                ]
            }
        )
        + og(
            og__title="Tom and Jerry | Site",
            og__image="/t.jpg?a&copy=1",
            video__duration=9,
            video__tag="cats, mice",
        )
        + """<div itemscope itemtype="https://schema.org/VideoObject">
        <h1 itemprop="name">Tom & Jerry</h1>
        <meta itemprop="duration" content="PT2M">
        <time itemprop="uploadDate" datetime="2020-01-01T23:00-08:00"></time>
        <p itemprop="author" itemscope><b itemprop="name">MGM</b></p></div>"""
    )
    assert extraction.profile == "markup/json-ld"
    assert extraction.fields == {
        "page_title": "Tom & Jerry",
        "description": None,
        "duration_s": 120,
        "upload_date": date(2020, 1, 1),
        "uploader": "MGM",
        "thumbnail_url": "http://site.example/t.jpg?a&copy=1",
        "view_count": 1200,
        "tags": ["cats", "mice"],
    }


@pytest.mark.parametrize(
    ("title", "picked", "duration"),
    [
        ("part 2", "Lesson, Part 2", None),
        ("LESSON PART 1", "Lesson, Part 1", 60),
        ("", "Main Feature", 999),
        ("无关", "Main Feature", 999),
    ],
)
def test_the_rows_title_picks_among_videos_and_their_details_stay_apart(title, picked, duration):
    videos = [
        video("Lesson, Part 1", duration="PT1M"),
        video("Lesson, Part 2"),
        video("Main Feature"),
    ]
    fields = read(
        ld(videos) + og(og__title="Main Feature - Site", video__duration=999), title
    ).fields
    assert (fields["page_title"], fields["duration_s"]) == (picked, duration)


@pytest.mark.parametrize(
    "html",
    [
        "",
        "\0\1",
        "<title>Hello</title><video src=background.mp4></video>",
        og(og__type="article", og__title="News"),
        og(og__type="music.song", og__title="Song", og__video="http://site.example/player"),
        ld({"@type": "Movie", "name": "Only reviewed here"}),
        ld([1, None, {"@type": {"a": []}, "name": {}}])
        + '<script type="application/ld+json">'
        + "[" * 9999,
    ],
    ids=range(7),
)
def test_a_page_without_a_video(html):
    with pytest.raises(Mismatch, match=r"^video: "):
        read(html)


@needs_samples
def test_escaped_json_with_references_and_a_placeholder_date():
    body = (SAMPLES / "inputs/video-graph.html").read_bytes()
    fields = read_markup(Page("http://site.example/", "text/html", body)).fields
    names = ("page_title", "duration_s", "upload_date", "uploader")
    assert [fields[name] for name in names] == [
        "Harbour at dawn",
        241,
        date(2021, 5, 6),
        "A. Maker",
    ]


def test_trailing_commas_and_an_author_in_another_script():
    scripts = [
        '{"@type": "VideoObject", "name": "A, ]", "author": "#me", "keywords": ["a",], '
        '"duration": "long",\n}',
        '{"@id": "#me", "name": "Ann"}',
    ]
    body = "".join(f'<script type="application/ld+json">{each}</script>' for each in scripts)
    found = read_markup(Page("http://site.example/", "text/html", body.encode()))
    assert [found.fields[name] for name in ("page_title", "uploader", "tags")] == [
        "A, ]",
        "Ann",
        ["a"],
    ]
    assert found.problems == {"duration_s": "'long' is not a duration"}

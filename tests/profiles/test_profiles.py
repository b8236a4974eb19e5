import json
from datetime import date

import pytest

from infoant.core.errors import BadSetting
from infoant.profiles import fields
from infoant.profiles.extraction import Mismatch
from infoant.profiles.loading import Profiles
from infoant.profiles.page import Page
from tests.support import SAMPLES, needs_samples, wait_for
from tests.support.service import infoant
from tests.support.web import Site

TWO_VERSIONS = r"""
profiles:
  - name: tube
    url: '/watch/'
    versions:
      - name: 2020
        fields:
          page_title: {css: 'h1.new', required: true}
          view_count: {css: '.views::text', required: true}
      - name: 2010
        fields:
          page_title: {xpath: '//div[@id="t"]', required: true}
          duration_s: {regex: 'length = "(.+?)"', required: true}
          upload_date: {css: 'time::attr(title)', format: '%d/%m/%Y'}
          tags: {css: a.tag, many: true}
          thumbnail_url: {xpath: '//img/@src'}
          rating: {css: .stars, regex: '([\d.]+) of 5', type: float}
          links: {xpath: 'count(//a[../b or @class])', type: int}
          absent: {css: blink}
"""
OLD_PAGE = """<base href="/media/"><div id=t> Old <b>film</b></div><script>length = "1:30"</script>
<time title="01/02/2010"></time><a class=tag>a</a><a class=tag>b</a>
<img src=x.jpg><p class=stars>4.5 of 5"""


def profile_from(tmp_path, text):
    (tmp_path / "p.yaml").write_text(text)
    return Profiles([tmp_path / "p.yaml"]).all()[0]


def one_field(field, name="x"):
    return f"profiles: [{{name: p, url: x, versions: [{{name: v, fields: {{{name}: {field}}}}}]}}]"


def page(html):
    return Page("http://site.example/watch/1", "text/html", html.encode())


def test_versions_are_tried_in_order(tmp_path):
    profile = profile_from(tmp_path, TWO_VERSIONS)
    new = profile.read(page("<h1 class=new>New</h1><i class=views>1,024 views</i>" + OLD_PAGE))
    assert new[:2] == ("tube/2020", {"page_title": "New", "view_count": 1024})
    old = profile.read(page(OLD_PAGE))
    assert old.profile == "tube/2010"
    assert list(old.fields.values()) == [
        *(
            "Old film",
            90,
            date(2010, 2, 1),
            ["a", "b"],
            "http://site.example/media/x.jpg",
            4.5,
            2,
            None,
        )
    ]


def test_the_nearest_version_is_the_one_that_found_the_most(tmp_path):
    profile = profile_from(tmp_path, TWO_VERSIONS.replace("::text', required: true", "::text'"))
    with pytest.raises(Mismatch, match="page_title: no match in tube/2010"):
        profile.read(page(OLD_PAGE.replace("id=t", "id=renamed")))


@pytest.mark.parametrize(
    ("gone", "html", "is_gone"),
    [
        ("{css: .removed}", "<div class=removed></div>", True),
        (".removed", "<div class=player></div>", False),
        ("{regex: 'has been removed'}", "<p>This video has been removed", True),
        ("{css: h1, regex: '^Sorry'}", "<h1>Sorry Charlie?</h1>", True),
        ("{css: h1, regex: '^Sorry'}", "<h1>Not Sorry</h1>", False),
        ("{xpath: 'contains(//title, \"404\")'}", "<title>A film</title>", False),
        ("{xpath: 'not(//video)'}", "<title>A film</title>", True),
    ],
)
def test_gone_matches_an_element_a_text_or_a_condition(tmp_path, gone, html, is_gone):
    profile = profile_from(tmp_path, f"profiles: [{{name: a, url: /, gone: {gone}}}]")
    assert profile.shows_gone(page(html)) == is_gone


def test_a_mismatch_names_the_nearest_versions_field_and_the_cause(tmp_path):
    with pytest.raises(Mismatch, match="duration_s: 'long' is not a duration in tube/2010"):
        profile_from(tmp_path, TWO_VERSIONS).read(page(OLD_PAGE.replace("1:30", "long")))


@pytest.mark.parametrize(
    "field", ["{regex: '(a|aa)+$'}", "{xpath: '//*[count(//*[count(//*[. = \"[\"]) >= 0]) > 0]'}"]
)
def test_a_runaway_expression_times_out(tmp_path, monkeypatch, field):
    profile = profile_from(tmp_path, one_field(field))
    monkeypatch.setattr(fields, "EXPRESSION_SECONDS", 0.2)
    with pytest.raises(Mismatch, match="x: its expression timed out"):
        profile.read(page("<p>" * 3000 + "a" * 80 + "!"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            one_field("{regex: '('}"),
            r"profiles\[1\].versions\[1\].fields.x: is not a valid expression",
        ),
        (one_field("{css: 'a >'}"), "fields.x: is not a valid expression"),
        (one_field("{xpath: '//a['}"), "fields.x: is not a valid expression"),
        (one_field("{xpath: 'nosuch()'}"), "fields.x: is not a valid expression"),
        (one_field("{type: int}"), "needs css, xpath or regex"),
        (one_field("{css: a, requird: true}"), "fields.x.requird: is not known"),
        (one_field("{css: a, type: colour}"), "fields.x.type"),
        (one_field("{css: a, type: text}", "view_count"), "view_count must be one int"),
        (
            "profiles: [{name: p, url: '(', versions: []}]",
            r"profiles\[1\].url: is not a valid pattern",
        ),
        ("profiles: [{name: p, url: [a, b], versions: []}]", "url: needs one pattern"),
        (one_field("{css: a, type: date, format: dd/mm/yyyy}"), "needs a format with % codes"),
        ("profiles:\n  - name: p\n   url: x", "line 3"),
    ],
)
def test_a_bad_profile_is_refused_with_its_place(tmp_path, text, cause):
    with pytest.raises(BadSetting, match=f"INFOANT_PROFILES: .*p.yaml: .*{cause}"):
        profile_from(tmp_path, text)


def test_an_elements_text_is_what_a_reader_sees(tmp_path):
    html = "<div>o<b>n</b>e<br>two<!-- c -->s<p>three</p><script>x</script>four</div>five"
    profile = profile_from(tmp_path, one_field("{css: div}"))
    assert profile.read(page(html)).fields["x"] == "one twos three four"


def test_edits_are_picked_up_and_a_bad_one_changes_nothing(tmp_path, caplog):
    profiles = Profiles([tmp_path])
    (tmp_path / "new.yml").write_text(TWO_VERSIONS)
    wait_for(lambda: profiles.for_url("/watch/", record=False))
    (tmp_path / "new.yml").write_text("profiles: 5")
    wait_for(lambda: profiles.all() and "profiles.refused" in caplog.text)
    assert [each.name for each in profiles.all()] == ["tube", "youku"]


def test_profile_test_shows_each_version_and_field(tmp_path, stack):
    site = stack.enter_context(Site({"/watch/1": OLD_PAGE}))
    (tmp_path / "p.yaml").write_text(TWO_VERSIONS)
    (tmp_path / "other.html").write_text("<h1 class=new>New</h1>")
    shown = infoant(
        tmp_path, "profile", "test", f"{site.url}/watch/1", profiles="p.yaml", crawl_private=True
    )
    lines = [" ".join(line.split()) for line in shown.stdout.splitlines()]
    assert shown.returncode == 0, shown.stderr
    assert {
        "tube/2020: does not match",
        "page_title FAILED: no match",
        "tube/2010: matches",
        "duration_s 90",
    } <= set(lines)

    failed = infoant(tmp_path, "profile", "test", "other.html", "--json", profiles="p.yaml")
    assert (failed.returncode, json.loads(failed.stdout)["tried"][0]["missing"]) == (
        1,
        ["view_count"],
    )
    refused = infoant(tmp_path, "serve", profiles="other.html")
    assert (refused.returncode, "INFOANT_PROFILES" in refused.stderr) == (2, True)


@needs_samples
def test_both_versions_of_the_example_profile_read_the_page_without_markup():
    html = (SAMPLES / "pages/discourse_onebox__youku.html").read_text()
    profile = Profiles([]).for_url("https://v.youku.com/v_show/id_X.html", record=False)
    full, plain = profile.read(page(html)), profile.read(page(html.replace("upVideoTimes", "")))
    assert (full.profile, plain.profile) == ("youku/votes", "youku/plain")
    assert full.fields["youku_id"] == plain.fields["youku_id"] == "XNjM3MzAxNzc2"
    assert (full.fields["votes_up"], full.fields["tags"]) == (296, ["李宗盛", "北京演唱会", "高清"])

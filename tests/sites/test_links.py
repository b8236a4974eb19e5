from hypothesis import assume, given, settings
from hypothesis import strategies as st

from infoant.profiles.page import absolute
from infoant.sites import links

PIECES = [
    "/",
    "/",
    "/",
    "a",
    "B",
    ".",
    "..",
    "_",
    "~",
    "-",
    "1",
    ".torrent",
    ".jpg",
    "?",
    ";",
    "%41",
    "é",
]
paths = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
origins = st.sampled_from(
    [
        "http://a.test",
        "https://A.test",
        "http://a.test:80",
        "http://1.2.3.4:8080",
        "http://u@a-b",
        "http://a:12345",
        "http://a:99999",
    ]
)


@settings(max_examples=500)
@given(origins, paths, st.one_of(paths, st.builds("{}/{}".format, origins, paths)))
def test_the_short_cut_for_plain_links_changes_no_link(origin, path, text):
    assume(not text.startswith("//"))
    base = absolute("", f"{origin}/{path}") or "http://a.test/"
    expected = links._normalised(absolute(text, base) or "", "utf-8")
    assert links.link_reader(base, "utf-8")(text) == expected

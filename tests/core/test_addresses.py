import pytest

from infoant.core.addresses import is_redirect_home


@pytest.mark.parametrize(
    ("asked", "reached", "is_home"),
    [
        ("/watch/17", "/", True),
        ("/watch/17", "", True),
        ("/watch/17", "/index.php?error=removed", True),
        ("/watch?v=17", "/en-gb/", True),
        ("/?v=17", "/", True),
        ("/watch?v=17&lang=en", "/en/?lang=en", True),
        ("/watch/17", "/?p=17", False),
        ("/watch/17", "/?next=%2Fwatch%2F17", False),
        ("/watch/17", "/#/watch/17", False),
        ("/watch/17", "/videos/17", False),
        ("/v/ab", "/ab", False),
        ("/", "/en/", False),
        ("/index.html", "/", False),
    ],
)
def test_a_redirect_leads_home_unless_it_still_names_the_page(asked, reached, is_home):
    assert is_redirect_home(f"http://a.example{asked}", f"https://b.example{reached}") == is_home

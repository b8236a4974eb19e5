"""The manual agrees with the code, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from docs.generate import generated_pages
from infoant.core.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_generated_reference_is_current():
    stale = [path.name for path, text in generated_pages().items() if path.read_text() != text]
    assert stale == [], "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_variables_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors_of(path), f"{target}#{anchor}"
    known = {*map(str.upper, Settings.model_fields), "CONFIG", "DB", "TOKEN", "TEST_MSSQL_URL"}
    assert set(re.findall(r"INFOANT_([A-Z_]+)", text)) <= known


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    names = {str(page.relative_to(ROOT)) for page in PAGES} - {"README.md"}
    assert [name for name in names if f"]({name}" not in readme] == []

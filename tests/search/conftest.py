import pytest

from infoant.search import finder


@pytest.fixture(params=["counted", "by a scan", "by the index"])
def each_way(request, monkeypatch):
    if request.param != "counted":
        monkeypatch.setattr(finder.Finder, "_all_if_few", lambda _: None)
    if request.param == "by the index":
        monkeypatch.setattr(finder, "SHORT_SCAN", 0)

import pytest

from infoant.search import finder


@pytest.fixture(params=["by a scan", "by the index"])
def either_way(request, monkeypatch):
    if request.param == "by the index":
        monkeypatch.setattr(finder, "SHORT_SCAN", 0)

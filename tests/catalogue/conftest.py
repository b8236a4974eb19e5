import pytest

from tests.support.catalogues import pools


@pytest.fixture
def catalogue(db):
    catalogue = pools().check(db.target)
    yield catalogue
    catalogue.close()

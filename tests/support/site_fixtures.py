"""The fixtures that tests of sites, profiles and videos share."""

import pytest

from tests.support import databases
from tests.support.crawls import Shop
from tests.support.databases import new_name
from tests.support.service import Service
from tests.support.web import Cache, Receiver, Site

PROFILES = """
profiles:
  - name: tube
    url: '/tube/'
    versions:
      - name: one
        fields:
          page_title: {css: h1, required: true}
          likes: {css: .likes, type: int, required: true}
  - name: clips
    url: '/clip/'
    gone: {css: .removed}
    versions:
      - name: one
        fields:
          page_title: {css: h1, required: true}
          view_count: {css: .views}
          upload_date: {css: time}
          seen_at: {css: .seen, type: datetime}
  - name: books
    url: '/book/'
    gone: .withdrawn
    record: true
    versions:
      - name: one
        fields:
          title: {css: h1, required: true}
          price: {css: .price, type: float}
  - name: notes
    url: '/note/'
    record: true
    versions: [{name: one, fields: {title: {css: h1}}}]
  - name: shelf
    url: '/shelf/'
    each: tr
    versions:
      - name: one
        fields:
          title: {css: .title, required: true}
          price: {css: .price, type: float}
  - name: offers
    url: '/offers/'
    each: tr.offer
    versions:
      - name: one
        fields:
          link: {xpath: './/a/@href', type: url}
          title: {css: a, required: true}
  - name: members
    url: '/members/'
    headers: {Cookie: session=s3cr3t-cookie}
"""


@pytest.fixture(scope="session")
def crawler(tmp_path_factory):
    """A shared service that may crawl loopback sites."""
    folder = tmp_path_factory.mktemp("crawler")
    (folder / "profiles.yaml").write_text(PROFILES)
    settings = {"crawl_private": True, "profiles": "profiles.yaml", "retries": 1}
    with (
        Cache() as cache,
        Receiver() as receiver,
        Service(folder, receiver, caches=cache.template, **settings) as service,
    ):
        service.cache = cache
        yield service
        assert not service.events("service.error")


@pytest.fixture
def site(stack):
    return stack.enter_context(Site())


@pytest.fixture
def shop(crawler, site, tmp_path):
    """The site, with a SQLite catalogue of its own."""
    with databases.sqlite(tmp_path) as db:
        yield Shop(crawler, site, db.embedded_in(crawler, new_name()))


@pytest.fixture
def any_shop(crawler, site, db):
    """The site, with a catalogue of each type in turn."""
    return Shop(crawler, site, db if db.target.host else db.embedded_in(crawler, new_name()))

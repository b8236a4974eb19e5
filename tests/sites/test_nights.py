"""A model shop changes at random over many nights, some of them bad.

After each night, either the status is 0 and the live records equal the shop, or it is not 0 and no
good value has been destroyed. A night on which nothing is wrong has status 0.
"""

import itertools
import os
import random

import pytest

from tests.support import wait_for
from tests.support.crawls import Shop, book, links, shelf, start, with_etag
from tests.support.databases import new_name
from tests.support.site_fixtures import PROFILES
from tests.support.web import redirect, reply

NIGHTS = int(os.environ.get("INFOANT_TEST_NIGHTS", "14"))
SEEDS = range(int(os.environ.get("INFOANT_TEST_SEEDS", "2")))
PER_PAGE = 4
REMOVALS = [reply(404), reply(410), redirect("/"), "<h1>Sorry</h1><p class=withdrawn>"]
ERROR_PAGES = ["<h1>We'll be back soon</h1>", "<h1>Gleich wieder da</h1>", ""]


class ModelShop:
    """Books with pages of their own, which list pages link, and offers that are rows of lists."""

    def __init__(self, chance):
        self.chance, self.numbers = chance, itertools.count()
        self.books, self.offers = {}, {}  # each has a title and a price, by its path or its title
        self.unlinked, self.former = set(), {}  # what the paths of former books answer
        for _ in range(10):
            self.add()

    def add(self):
        number = next(self.numbers)
        self.books[f"/book/{number}"] = (f"Book {number}", number + 1)
        self.offers = {f"Offer {number}": (f"Offer {number}", number + 1)} | self.offers

    def change(self, known):
        """Only a book that the catalogue knows is unlinked, since no crawl could find another."""
        chance = self.chance
        path, offer = chance.choice(sorted(self.books)), chance.choice(sorted(self.offers))
        title, price = self.books[path]
        match chance.choice(["add", "price", "title", "no price", "unlink", "remove", "rename"]):
            case "add":
                self.add()
            case "price":
                self.books[path] = (title, chance.randrange(1, 99))
                self.offers[offer] = (offer, chance.randrange(1, 99))
            case "title" if price and path in known and known[path][1]:
                self.books[path] = (f"Book {next(self.numbers)}", price)
            case "no price" if known.get(path) == (title, price) and all(
                each[1] for each in self.books.values()
            ):
                self.books[path] = (title, None)
            case "unlink" if path in known:
                self.unlinked.add(path)
            case "remove" if len(self.books) > 8:
                del self.books[path], self.offers[offer]
                self.former[path] = chance.choice(REMOVALS)
                self.unlinked |= {path} if chance.random() < 0.5 else set()
            case "rename":
                new = f"/book/{next(self.numbers)}"
                self.books[new] = self.books.pop(path)
                self.former[path] = reply(301, headers={"Location": new})
                self.unlinked.add(path)

    def pages(self, spoil=lambda page: page):
        session = f"?PHPSESSID={self.chance.getrandbits(128):032x}"
        linked = [path for path in (*self.books, *self.former) if path not in self.unlinked]
        pages = {path: book(title, price or "") for path, (title, price) in self.books.items()}
        pages["/"] = links("/list/0", "/shelf/0")
        lists = {
            "list": lambda paths: links(*(path + session for path in paths)),
            "shelf": lambda rows: shelf(*rows),
        }
        for name, entries in (("list", linked), ("shelf", list(self.offers.values()))):
            for number, at in enumerate(range(0, len(entries), PER_PAGE)):
                more = links(f"/{name}/{number + 1}") * (at + PER_PAGE < len(entries))
                pages[f"/{name}/{number}"] = (
                    f"<title>{name}</title>{lists[name](entries[at : at + PER_PAGE])}{more}"
                )
        answers = {path: with_etag(spoil(page)) for path, page in pages.items()} | self.former
        return answers | {path + session: answer for path, answer in answers.items()}

    def bad_pages(self, kind):
        if kind == "redesign":
            return self.pages(lambda page: page.replace("class=price", "class=cost"))
        pages, share = self.pages(), self.chance.choice([0.2, 0.6, 1])
        bad = reply(503) if kind == "outage" else self.chance.choice(ERROR_PAGES)
        # A page that never gave anything may say what it likes, and so may one without a price.
        hit = {path.partition("?")[0] for path in sorted(pages) if self.chance.random() < share}
        if kind == "error page" and "Gleich" in bad:
            hit = {path for path in hit if self.known.get(path, (0, 0))[1]}
        return {
            path: bad if path.partition("?")[0] in hit else page for path, page in pages.items()
        }


@pytest.mark.parametrize("seed", SEEDS)
def test_the_records_follow_the_shop_or_the_status_says_that_they_do_not(
    serve, site, db, tmp_path, seed
):
    (tmp_path / "profiles.yaml").write_text(PROFILES)
    service = serve(crawl_private=True, profiles="profiles.yaml", retries=0, workers=2)
    shop = Shop(service, site, db if db.target.host else db.embedded_in(service, new_name()))
    chance = random.Random(f"{seed} {db.target.type}")
    model, before = ModelShop(chance), {}
    for night in range(NIGHTS):
        model.known = before
        for _ in range(chance.randrange(6)):
            model.change(before)
        kind = (
            chance.choice(["good"] * 3 + ["outage", "error page", "redesign"]) if night else "good"
        )
        site.pages, site.seen = model.pages() if kind == "good" else model.bad_pages(kind), []
        session_id = start(service, site.url, **shop.db.arguments)
        if night % 7 == 3:
            requests = chance.randrange(1, 20)
            wait_for(lambda: len(site.seen) >= requests or service.receiver.callbacks(session_id))  # noqa: B023
            service.kill()
            service.start()
        callback = service.receiver.wait(session_id)
        live, truth = shop.live(), model.books | model.offers
        story = f"night {night}, {kind}: {callback['message']}"
        assert callback["status"] == 0 or kind != "good", story
        if callback["status"] == 0:
            assert (live, callback["records"]) == (truth, len(truth)), story
        for key, values in before.items():
            assert live.get(key) in (values, truth.get(key)), story
        for key in live.keys() - before.keys():
            assert live[key][0] in {values[0] for values in (*truth.values(), *before.values())}, (
                story
            )
        before = live
    assert not service.events("service.error")

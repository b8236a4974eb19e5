"""Starts `discover` jobs, and writes pages for them."""

import json
import zlib

import sqlalchemy as sa

from infoant.catalogue.tables import page_record


def links(*targets):
    return "".join(f'<a href="{each}">x</a>' for each in targets)


def magnet(made):
    return f"magnet:?dn=A name&amp;xt=urn:btih:{made.hash}&amp;tr=http://t/PASSKEY"


def start(service, *urls, **options):
    request = service.request([], **{"startUrls": list(urls)} | options)
    del request["infohashes"]
    assert service.soap.discover(**request) == 0
    return request["sessionId"]


def discover(service, *urls, **options):
    return service.receiver.wait(start(service, *urls, **options))


def book(title, price=1, canonical=None):
    link = f'<link rel="canonical" href="{canonical}">' if canonical else ""
    return f"{link}<h1>{title}</h1><p class=price>{price}"


def shelf(*rows):
    cells = (
        f"<tr><td class=title>{title}" + (f"<td class=price>{price}" if price else "")
        for title, price in rows
    )
    return f"<table><tr><th>Title{''.join(cells)}</table>"


def sitemap(site, *paths, lastmod="", index=False):
    top, entry = ("sitemapindex", "sitemap") if index else ("urlset", "url")
    moment = lastmod and f"<lastmod>{lastmod}</lastmod>"
    entries = "".join(f"<{entry}><loc>{site.url}{each}</loc>{moment}</{entry}>" for each in paths)
    namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<{top} xmlns="{namespace}">{entries}</{top}>'


def with_etag(body, content_type="text/html; charset=utf-8"):
    """Answers 304 to whoever has it."""
    body = body.encode() if isinstance(body, str) else body
    etag = f'"{zlib.crc32(body)}"'

    def answer(handler):
        if handler.headers.get("If-None-Match") == etag:
            handler.reply(304)
        else:
            handler.server.sent.append(handler.path)
            handler.reply(200, body, {"Content-Type": content_type, "ETag": etag})

    return answer


class Shop:
    """A site that is crawled again and again into one catalogue."""

    def __init__(self, service, site, db):
        self.service, self.site, self.db = service, site, db

    def crawl(self, *paths, **options):
        """`site.seen` and `site.sent` then hold this crawl alone."""
        self.site.seen, self.site.sent = [], []
        urls = [self.site.url + each for each in paths or ["/"]]
        return discover(self.service, *urls, **self.db.arguments, **options)

    def counts(self, *paths, **options):
        callback = self.crawl(*paths, **options)
        return [callback[f"records{each}"] for each in ("", "New", "Changed", "Gone", "Failed")]

    def command(self, *arguments, **options):
        return self.service.command(*arguments, "--db", self.db.option, **options)

    def rows(self):
        with self.db.connect() as connection:
            query = sa.select(page_record).order_by(page_record.c.position)
            return connection.execute(query).all()

    def by_path(self):
        return {row.url.removeprefix(self.site.url): row for row in self.rows()}

    def live(self):
        """The values of the live records: a page's by its path, and a row's by its title."""
        values = {
            row: tuple(json.loads(row.fields).values()) for row in self.rows() if not row.gone_at
        }
        live = {
            row.url.removeprefix(self.site.url) if row.position is None else each[0]: each
            for row, each in values.items()
        }
        assert len(live) == len(values)
        return live

    def titles(self):
        return {path: json.loads(row.fields)["title"] for path, row in self.by_path().items()}

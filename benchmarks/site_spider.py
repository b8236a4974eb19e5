"""Scrapy's side of the site benchmark. Prints the seconds that the crawl itself took.

This is Scrapy's quickest form: a plain Spider, with no link extractor, that drops repeated links
before they become requests.
"""

import sys
from urllib.parse import urljoin

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess

from benchmarks.rivals import LEAN_SCRAPY


class EveryPage(Spider):
    name = "every-page"

    async def start(self):
        self.seen = {sys.argv[1]}
        yield Request(sys.argv[1], dont_filter=True)

    def parse(self, response):
        for href in response.selector.root.xpath("//a/@href", smart_strings=False):
            if (url := urljoin(response.url, href)) not in self.seen:
                self.seen.add(url)
                yield Request(url, dont_filter=True)


if __name__ == "__main__":
    process = CrawlerProcess(LEAN_SCRAPY | {"ROBOTSTXT_OBEY": True})
    crawler = process.create_crawler(EveryPage)
    process.crawl(crawler)
    process.start()
    print(crawler.stats.get_value("elapsed_time_seconds"))

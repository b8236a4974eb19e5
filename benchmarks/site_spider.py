"""Scrapy's side of the site benchmark. Prints the seconds that the crawl itself took."""

import sys

from scrapy import Request
from scrapy.crawler import CrawlerProcess
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class EveryPage(CrawlSpider):
    name = "every-page"
    rules = (Rule(LinkExtractor(), follow=True),)

    async def start(self):
        yield Request(sys.argv[1])  # through the duplicate filter, unlike `start_urls`


if __name__ == "__main__":
    process = CrawlerProcess(
        {
            "CONCURRENT_REQUESTS": int(sys.argv[2]),
            "CONCURRENT_REQUESTS_PER_DOMAIN": int(sys.argv[2]),
            "DOWNLOAD_DELAY": 0,
            "ROBOTSTXT_OBEY": True,
            "COOKIES_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
            "LOG_LEVEL": "WARNING",
        }
    )
    crawler = process.create_crawler(EveryPage)
    process.crawl(crawler)
    process.start()
    print(crawler.stats.get_value("elapsed_time_seconds"))

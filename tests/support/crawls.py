"""Starts `discover` jobs, and writes pages for them."""


def links(*targets):
    return "".join(f'<a href="{each}">x</a>' for each in targets)


def start(service, *urls, **options):
    request = service.request(
        [], **{"startUrls": list(urls), "maxDepth": 9, "maxPages": 0} | options
    )
    del request["infohashes"]
    assert service.soap.discover(**request) == 0
    return request["sessionId"]


def discover(service, *urls, **options):
    return service.receiver.wait(start(service, *urls, **options))

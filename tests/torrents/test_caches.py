import gzip
from concurrent.futures import wait

import pytest

from infoant.core.steps import Later, advance, run_blocking
from infoant.core.timers import timers
from infoant.jobs.work import Outcome
from infoant.net.stats import SourceStats
from infoant.torrents.sources.caches import Caches
from infoant.torrents.sources.protocol import Offer
from tests.support import free_port
from tests.support.fetching import new_job
from tests.support.torrents import torrent, torrents, unknown_hash
from tests.support.web import Cache, cut_short, cut_short_without_length, redirect, reply, reset


@pytest.fixture
def second(stack):
    return stack.enter_context(Cache())


@pytest.fixture
def search(client):
    class Search:
        def __init__(self, *templates, retries=2):
            self.caches = Caches(templates, client().fetcher(), SourceStats(), retries=retries)
            self.job = new_job()

        def once(self, infohash):
            """Stops at the first wait that is not for a reply."""
            steps = self.caches.find(infohash, self.job)
            while isinstance(answer := advance(steps), Later) and answer.until:
                wait([answer.until])
            return answer

        def __call__(self, infohash):
            return run_blocking(self.caches.find(infohash, self.job))

    return Search


def test_a_template_is_filled_in_every_way(search, cache):
    infohash = "ab" + "0" * 36 + "cd"
    search(cache.url + "/{HEAD}/{TAIL}/{hash}?h={HASH}")(infohash + "e" * 24)
    assert cache.seen[0].path == f"/AB/CD/{infohash}?h={infohash.upper()}"


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        (reply(404), "HTTP 404"),
        (reply(200, torrent("decoy").data), "a different torrent"),
        (reply(200, b"\x1f\x8bnot really"), "damaged gzip"),
        (redirect("/again"), "more than 5 redirects"),
        (redirect("file:///etc/passwd"), "without a usable address"),
        (redirect("http://[broken"), "without a usable address"),
    ],
)
def test_a_miss_is_not_retried_and_the_next_cache_is_asked(
    search, cache, second, behaviour, reason
):
    cache.always = behaviour
    [there], nowhere = second.add(torrent()), unknown_hash()
    find = search(cache.template, second.template)
    assert find(there).source == f"127.0.0.1:{second.server_port}"
    result = find(nowhere)
    assert result.outcome == Outcome.NOT_FOUND
    assert reason in result.reason
    assert len(cache.asked(nowhere)) == 1


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        (reply(403), "HTTP 403"),
        (reply(200, b"<html>Just a moment</html>"), "a web page"),
        (redirect("/"), "redirects to a home page"),
    ],
)
def test_a_refusal_is_a_miss_only_from_a_cache_that_gives_torrents(
    search, cache, monkeypatch, behaviour, reason
):
    monkeypatch.setattr(timers, "cache_control_gap", 0.01)
    [there], nowhere = cache.add(torrent()), unknown_hash()
    cache.script[nowhere] = [behaviour] * 4
    find = search(cache.template)
    assert find(nowhere).outcome == Outcome.NETWORK_ERROR
    assert isinstance(find(there), Offer)
    assert find(nowhere).outcome == Outcome.NOT_FOUND
    cache.always = behaviour  # It bans us.
    for result in (find(nowhere), find(there)):
        assert (result.outcome, reason in result.reason) == (Outcome.NETWORK_ERROR, True)


def test_a_hash_that_was_refused_in_a_short_ban_is_asked_for_again(search, cache, monkeypatch):
    monkeypatch.setattr(timers, "cache_control_gap", 0.01)
    first, banned = cache.add(*torrents(2))
    cache.script[banned] = [reply(403)]
    find = search(cache.template)
    assert [type(find(each)) for each in (first, banned)] == [Offer, Offer]


def test_a_cache_that_answers_404_is_asked_more_often_after_a_refusal(search, cache, monkeypatch):
    monkeypatch.setattr(timers, "cache_control_gap", 0.001)
    there, limited = cache.add(*torrents(2))
    cache.script[limited] = [reply(403)] * 4
    find = search(cache.template)
    find(there)
    assert find(unknown_hash()).outcome == Outcome.NOT_FOUND
    assert isinstance(find(limited), Offer)
    cache.script[limited] = [reply(403)] * 5  # By now it is known to refuse what it has.
    assert find(limited).outcome == Outcome.NETWORK_ERROR


def test_a_job_learns_from_its_other_items_that_a_web_page_is_a_miss(serve, cache):
    missing = [unknown_hash() for _ in range(5)]
    cache.script |= {each: [reply(200, b"<html>No such torrent")] * 2 for each in missing}
    callback = serve(workers=1).crawl([*missing, *cache.add(torrent())])
    assert (callback["stored"], callback["notFound"]) == (1, 5)


@pytest.mark.parametrize(
    ("body", "coding", "reason"),
    [(gzip.compress(torrent().data)[:-9], "gzip", "cut short"), (b"d", "zstd", "'zstd'")],
    ids=["cut short", "unknown"],
)
def test_an_answer_that_cannot_be_decoded_is_no_miss(search, cache, body, coding, reason):
    cache.always = reply(200, body, {"Content-Encoding": coding})
    result = search(cache.template, retries=0)(unknown_hash())
    assert (result.outcome, reason in result.reason) == (Outcome.NETWORK_ERROR, True)


def test_a_hit_spares_the_later_caches(search, cache, second):
    [infohash] = cache.add(torrent())
    assert isinstance(search(cache.template, second.template)(infohash), Offer)
    assert not second.seen


def test_a_redirect_to_the_torrent_is_followed(search, cache, second):
    [infohash] = second.add(torrent())
    cache.always = redirect(f"{second.url}/种子/{infohash}")
    assert isinstance(search(cache.template)(infohash), Offer)
    assert second.seen[0].path == f"/%E7%A7%8D%E5%AD%90/{infohash}"


@pytest.mark.parametrize(("layers", "announced"), [(1, True), (1, False), (2, True), (0, True)])
def test_gzip_is_inflated_whatever_the_header_says(search, cache, layers, announced):
    made = torrent()
    body = made.data
    for _ in range(layers):
        body = gzip.compress(body)
    cache.always = reply(200, body, {"Content-Encoding": "gzip"} if announced else {})
    assert search(cache.template)(made.hash).envelope.info_bytes == made.info


@pytest.mark.parametrize("fault", [reply(503), reset, cut_short, cut_short_without_length])
def test_a_transient_error_is_retried(search, cache, fault):
    [infohash] = cache.add(torrent())
    cache.script[infohash] = [fault]
    assert isinstance(search(cache.template)(infohash), Offer)


def test_tries_back_off_and_run_out(search, cache):
    cache.always = reply(500)
    result = search(cache.template)(unknown_hash())
    assert (result.outcome, result.reason[-8:]) == (Outcome.NETWORK_ERROR, "HTTP 500")
    first, second, third = (each.at for each in cache.seen)
    assert second - first >= 1
    assert third - second >= 2


def test_retry_after_delays_the_item(search, cache):
    [infohash] = cache.add(torrent())
    cache.script[infohash] = [reply(503, headers={"Retry-After": "2"})]
    assert isinstance(search(cache.template)(infohash), Offer)
    assert cache.seen[1].at - cache.seen[0].at >= 2


def test_429_pauses_the_cache_for_every_item(search, cache):
    first, other = cache.add(*torrents(2))
    cache.script[first] = [reply(429, headers={"Retry-After": "1"})]
    find = search(cache.template)
    find.once(first)
    assert isinstance(find(other), Offer)
    assert cache.seen[1].at - cache.seen[0].at >= 1


def test_a_retry_after_of_hours_is_not_waited_for(search, cache):
    cache.always = reply(429, headers={"Retry-After": "7200"})
    find = search(cache.template)
    assert [find.once(unknown_hash()).outcome for _ in range(2)] == [Outcome.NETWORK_ERROR] * 2
    assert len(cache.seen) == 1


def test_a_dead_cache_is_rested_while_the_next_one_serves(search, cache, second, monkeypatch):
    monkeypatch.setattr(timers, "one_cache_patience", 0)
    cache.always = reply(503)
    find = search(cache.template, second.template)
    assert all(isinstance(find.once(each), Offer) for each in second.add(*torrents(40)))
    assert len(cache.seen) <= 7
    # Nobody knows whether the resting cache has it, so it is not called missing.
    assert find.once(unknown_hash()).outcome == Outcome.NETWORK_ERROR


def test_a_blip_in_one_cache_does_not_fail_what_only_it_has(search, cache, second):
    *unlucky, untried = cache.add(*torrents(6))
    find = search(cache.template, second.template)
    for each in unlucky:
        cache.script[each] = [reply(503)]
        assert isinstance(find.once(each), Later)
    assert isinstance(find(untried), Offer)


def test_untried_items_wait_out_an_outage(search, stack):
    port = free_port()
    find = search(f"http://127.0.0.1:{port}/{{HASH}}", retries=0)
    assert all("refused" in find.once(unknown_hash()).reason for _ in range(5))
    made = torrent()
    assert isinstance(find.once(made.hash), Later)
    stack.enter_context(Cache(port=port)).add(made)
    assert isinstance(find(made.hash), Offer)


def test_the_wait_for_an_outage_ends(search, monkeypatch):
    monkeypatch.setattr(timers, "all_caches_patience", 0.5)
    find = search(f"http://127.0.0.1:{free_port()}/{{HASH}}", retries=0)
    results = [find(unknown_hash()) for _ in range(7)]
    assert {each.outcome for each in results} == {Outcome.NETWORK_ERROR}
    assert "resting" in results[-1].reason


def test_without_caches_the_miss_names_the_setting(search):
    assert "INFOANT_CACHES" in search()(unknown_hash()).reason

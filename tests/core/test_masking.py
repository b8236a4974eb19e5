"""What is taken out of an address depends on its role."""

import base64
import random
import string

import pytest

from infoant.core.masking.addresses import masked, origin_of, without_echo
from infoant.core.masking.records import RecordMask, secrets_in_addresses, secrets_in_header

KEY = "9f8a7b6c5d4e3f2a1b0c9d8e7f6a5b4c"
HASH = "08ada5a7a6183aae1e09d831df6748d566095a10"
UUID = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ("/a?id=1&passkey=hush&b=2", "/a?id=1&passkey=***&b=2"),
        ("/a?returnto=%2Frss%3Fpasskey%3Dhush&b=2", "/a?returnto=%2Frss%3Fpasskey%3D***&b=2"),
        ("/a?u=x%253Ftorrent_pass%253dhush", "/a?u=x%253Ftorrent_pass%253d***"),
        ("/a?u=x%3Fsig%3Dhush%26b%3D2", "/a?u=x%3Fsig%3D***%26b%3D2"),
        ("/a?sv=1&sig=hush", "/a?sv=1&sig=***"),
        ("/a?X-Amz-Credential=a/b&my_token=hush", "/a?X-Amz-Credential=***&my_token=***"),
        (f"/download/123/{KEY}/x.torrent", "/download/123/***/x.torrent"),
        (f"/download/123/{HASH}/x.torrent", "/download/123/***/x.torrent"),
        (f"/rss/{KEY}", "/rss/***"),
        ("/rss/correcthorsebattery.xml", "/rss/***.xml"),
        ("/download/123/correcthorsebattery", "/download/123/***"),
        (f"/download/7/{HASH}", "/download/7/***"),
        ("/download/123/MySecretPasskey2024/x.torrent", "/download/123/***/x.torrent"),
        (f"/rss/movies/{HASH}", "/rss/movies/***"),
        (f"/{HASH}/rss.php", "/***/rss.php"),
        (f"/download/{HASH}/123/x.torrent", "/download/***/123/x.torrent"),
        (f"/download/123/{HASH}", "/download/123/***"),
        (f"/feed-{UUID}.xml", "/feed-***.xml"),
        (f"/a?next=%2Frss%2F{KEY}", "/a?next=%2Frss%2F***"),
        (f"/t.rss?u=1;tp=hush;x={KEY}", "/t.rss?u=1;tp=***;x=***"),
        (f"/get?id=7&downhash={HASH}", "/get?id=7&downhash=***"),
        ("/cart;jsessionid=hush?item=7", "/cart;jsessionid=***?item=7"),
        ("/a?PHPSESSID=hush&sid=hush", "/a?PHPSESSID=***&sid=***"),
        (f"/torrent/{HASH}/{KEY}", f"/torrent/{HASH}/***"),
    ],
)
def test_a_crawled_address_is_shown_without_its_keys(target, shown):
    url, shown = f"http://example.org{target}", f"http://example.org{shown}"
    assert masked(url) == masked(shown) == shown
    assert masked(f"cannot get {url} now") == f"cannot get {shown} now"


@pytest.mark.parametrize(
    "target",
    [
        "/a?page=2&q=100%25",
        "/@name",
        "/@name/post?productKey=17",
        f"/torrent/{HASH.upper()}.torrent",
        f"/download/{HASH}/x.torrent",
        f"/get?info_hash={HASH}",
        "/catalogue/a-light-in-the-attic_1000/index.html",
        "/Show-S01E02-1080p-WEB-DL-x264-GRP",
        "/TheMatrixReloaded2003/ubuntu2204desktop.torrent",
        "/status/1234567890123456789",
        "/%E8%AE%BA%E8%AF%AD%E8%AE%BA%E8%AF%AD%E8%AE%BA%E8%AF%AD",
    ],
)
def test_an_address_without_keys_is_shown_whole(target):
    assert masked(f"http://example.org:81{target}") == f"http://example.org:81{target}"


@pytest.mark.parametrize(
    "make",
    [
        lambda dice: dice.randbytes(10).hex(),
        lambda dice: "".join(dice.choices(string.ascii_lowercase + string.digits, k=32)),
        lambda dice: "".join(dice.choices(string.ascii_lowercase + string.digits, k=20)),
        lambda dice: "".join(dice.choices(string.ascii_letters + string.digits, k=20)),
        lambda dice: base64.urlsafe_b64encode(dice.randbytes(24)).decode(),
    ],
)
def test_random_tokens_of_every_usual_alphabet_are_found(make):
    dice = random.Random(1)
    found = ["***" in masked(f"http://h/a/{make(dice)}/b") for _ in range(1000)]
    assert sum(found) >= 990


@pytest.mark.parametrize(
    ("address", "origin"),
    [
        ("https://me:hush@example.org:8443/hook/hush?a=hush", "https://example.org:8443"),
        ("http://me:hush/1@example.org/hush", "http://example.org"),
        ("http://[::1]:80/@hush", "http://[::1]:80"),
        ("udp://example.org:6969/hush/announce", "udp://example.org:6969"),
        ("example.org/hush", "***"),
    ],
)
def test_an_origin_holds_no_secret(address, origin):
    assert origin_of(address) == origin


def test_an_answer_that_repeats_its_address_is_masked():
    assert without_echo("no route for s3cr3t", "http://h/hook/s3cr3t") == "no route for ***"


@pytest.mark.parametrize(
    "text",
    [
        "http://shop/item?productKey=17&key=17&tp=2&sid=5&monkey=george",
        f"http://shop/item/{UUID}?v={KEY}",
        "http://example.org/@name?auth=Tolstoy",
        "/Weihnachtsschmuck/iPhone15ProMax256GB.torrent?productKey=AB-17",
        "Write to ann@example.org; is the password=hunter2 meme still alive?",
        f"The file {KEY}.torrent has this checksum",
        f"/torrent/{HASH}.torrent",
    ],
)
def test_a_record_is_kept_whole(text):
    assert RecordMask().value({"a": [text], "b": 1}) == {"a": [text], "b": 1}


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("http://shop/a;jsessionid=1A?productKey=17", "http://shop/a;jsessionid=***?productKey=17"),
        (f"/a?passkey=hush&sid={KEY}&id=7", "/a?passkey=***&sid=***&id=7"),
        (f"/download/123/{KEY}/my film.torrent", "/download/123/***/my film.torrent"),
        (f"Get it at http://h/{KEY}/x.torrent now", "Get it at http://h/***/x.torrent now"),
        (
            f"magnet:?xt=urn:btih:{HASH}&tr=http%3A%2F%2Ft%2F{KEY}%2Fannounce",
            f"magnet:?xt=urn:btih:{HASH}&tr=http%3A%2F%2Ft%2F***%2Fannounce",
        ),
        ("http://me:hush@shop/a", "http://***@shop/a"),
    ],
)
def test_a_record_loses_what_is_surely_a_secret(text, stored):
    assert RecordMask().text(text) == RecordMask().text(stored) == stored


@pytest.mark.parametrize("others", [0, 100])
def test_a_record_loses_the_tokens_of_its_start_address_and_profile(others):
    secrets = secrets_in_addresses([f"http://h/rss/{KEY}?passkey=open-sesame&page=12345678"])
    secrets |= secrets_in_header("Authorization", "Bearer let-me-in")
    secrets |= secrets_in_header("Cookie", "language=portuguese; session=my-session")
    assert secrets == {KEY, "open-sesame", "let-me-in", "my-session"}
    mask = RecordMask([*secrets, *(f"unrelated {n}" for n in range(others))])
    assert mask.text(f"Your key is {KEY}, or let-me-in") == "Your key is ***, or ***"


def test_words_and_ids_in_start_addresses_are_no_secrets():
    words = ["Weihnachtsschmuck", "iPhone15ProMax256GB", "ChristopherSchmidt", "strengthtraining"]
    words += ["Show-S01E02-1080p-WEB-DL-x264-GRP", "Donaudampfschifffahrtsgesellschaftskapitaen"]
    assert not secrets_in_addresses(f"http://h/{n}/{each}" for n, each in enumerate(words))
    products = [f"http://h/{KEY}/item/{UUID[:-1]}{n}" for n in range(2)]
    assert secrets_in_addresses(products) == {KEY}


@pytest.mark.parametrize("alphabet", [string.ascii_lowercase, string.ascii_letters])
def test_a_usual_passkey_is_a_secret_for_records_too(alphabet):
    dice = random.Random(1)
    keys = ["".join(dice.choices(alphabet + string.digits, k=32)) for _ in range(1000)]
    assert sum(bool(secrets_in_addresses([f"http://h/{each}"])) for each in keys) >= 990

import pytest

from infoant.sites.sitemaps import read_address_list, read_sitemap

XML = '<?xml version="1.0" encoding="{}"?><urlset><url><loc>{}</loc></url></urlset>'


@pytest.mark.parametrize(
    ("declared", "codec", "written"),
    [
        ("UTF-8", "utf-8", "&"),
        ("UTF-8", "utf-8-sig", "&"),
        ("UTF-16", "utf-8-sig", "&"),
        ("UTF-16", "utf-16", "&"),
        ("UTF-16", "utf-16-be", "&amp;"),
        ("ISO-8859-1", "latin-1", "&"),
    ],
)
def test_a_sitemap_is_read_in_its_encoding(declared, codec, written):
    body = XML.format(declared, f"http://a/é?b{written}c").encode(codec)
    assert list(read_sitemap(body).listed) == ["http://a/é?b&c"]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_of_addresses_may_have_a_byte_order_mark(codec):
    body = "http://a/é\nhttp://a/b\n".encode(codec)
    assert list(read_address_list(body).listed) == ["http://a/é", "http://a/b"]

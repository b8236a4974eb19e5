import os

import pytest

from infoant.core.errors import BadSetting
from infoant.core.settings.loading import load_settings


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("INFOANT_")]:
        monkeypatch.delenv(name)

    def load(toml=None, **environment):
        if toml is not None:
            (tmp_path / "infoant.toml").write_bytes(
                toml if isinstance(toml, bytes) else toml.encode()
            )
        for name, value in environment.items():
            monkeypatch.setenv(f"INFOANT_{name}", value)
        return load_settings()

    return load


def test_the_environment_wins_over_the_file(load):
    settings = load('\ufeffretries = 5\r\nhost_rate = 3\r\nmasters = ["10.0.0.0/8"]', RETRIES="7")
    assert (settings.retries, settings.host_rate, str(*settings.masters)) == (7, 3, "10.0.0.0/8")


def test_lists_are_comma_separated_and_may_be_empty(load):
    settings = load(MASTERS=" 10.0.0.1, ::1 ,", CACHES="", TOKENS="a:x:y,b:z", PUBLIC_URL="")
    assert list(map(str, settings.masters)) == ["10.0.0.1/32", "::1/128"]
    assert (settings.caches, settings.public_url) == ((), None)
    assert settings.tokens["a"].get_secret_value() == "x:y"


@pytest.mark.parametrize(
    "options",
    [
        "mysql.ssl_disabled=false, mysql.read_timeout=5",
        '{"mysql": {"ssl_disabled": false, "read_timeout": 5}}',
    ],
)
def test_driver_options_keep_their_types(load, options):
    assert load(DB_OPTIONS=options).db_options == {
        "mysql": {"ssl_disabled": False, "read_timeout": 5}
    }


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("HOST_RATE", "fast", "number"),
        ("HOST_CONNECTIONS", "0", "greater than or equal to 1"),
        ("FETCH_TIMEOUT", "nan", "finite"),
        ("MASTERS", "10.0.0.0/33", "10.0.0.0/33"),
        ("CACHES", "http://c/x.torrent", "needs {HASH}"),
        ("CACHES", "http://c/{INFOHASH}", "{INFOHASH} is not one of"),
        ("CACHES", "ftp://c/{HASH}", "http://"),
        ("DB_TYPE", "oracle", "mssql"),
        ("DB_HOSTS", "10.0.0.300", "not a host name"),
        ("DB_OPTIONS", "sslmode=SECRET", "type.option=value"),
        ("TOKENS", "SECRET", "name:token"),
        ("SECRET_KEY", "SECRET", "at least 16"),
        ("LOGGING", "absent.yaml", "no file"),
        ("TABLE_PREFIX", "a; DROP", "letters"),
        ("DB_SCHEMA", "a.b", "letters"),
        ("VIDEO", "clips", "needs JSON"),
        ("VIDEO", '{"tabel": "clips"}', "tabel is not one of"),
        ("VIDEO", '{"columns": {"tags": 1}}', "columns.tags"),
        ("VIDEO", '{"columns": {}}', "columns is empty"),
        ("VIDEO", '{"columns": {"view_count": "ID"}}', "the column id is named twice"),
    ],
)
def test_a_bad_value_is_named_but_a_secret_is_not_repeated(load, name, value, cause):
    with pytest.raises(BadSetting, match=f"INFOANT_{name}: ") as caught:
        load(**{name: value})
    assert cause in str(caught.value)
    assert "SECRET" not in str(caught.value).replace("INFOANT_SECRET_KEY", "")


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("host_rat = 1", "did you mean host_rate"),
        ("INFOANT_RETRIES = 1", "did you mean retries"),
        ("retries = -1", "retries in infoant.toml"),
        ("retries = ", "line 1|end of document"),
        ("retries = 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_explained(load, toml, cause):
    with pytest.raises(BadSetting, match=cause):
        load(toml)

"""The operator's settings, from the environment and `infoant.toml`."""

import os
import tomllib
from difflib import get_close_matches
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from infoant.core.errors import BadSetting
from infoant.core.files import make_private_folder
from infoant.core.settings.masters import SettingsByMaster
from infoant.core.settings.values import (
    AnnounceUrl,
    Bind,
    CacheTemplate,
    DriverOptions,
    Duration,
    Endpoint,
    FieldsByParameter,
    File,
    Folder,
    Hosts,
    Listed,
    Lowered,
    Networks,
    OwnEndpoint,
    SchemaName,
    ScrapeUrl,
    Seconds,
    ServerType,
    TablePrefix,
    Tokens,
    Url,
)
from infoant.core.settings.video import VideoSetting
from infoant.core.settings.watches import Watch, Watches

_PREFIX = "INFOANT_"
_OTHER_VARIABLES = ("CONFIG", "DB", "TOKEN")  # of the commands


class Settings(BaseSettings):
    """All settings.

    `Settings(...)` holds only what it is given; `load_settings` reads the operator's.
    """

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, frozen=True, extra="forbid", allow_inf_nan=False
    )

    data_dir: Folder = Field(
        default_factory=lambda: platformdirs.user_data_path("infoant", appauthor=False)
    )
    secret_key: Annotated[SecretStr, Field(min_length=16)] | None = None

    bind: Bind = "127.0.0.1:8710"
    workers: Annotated[int, Field(ge=1)] | None = None

    ledger: SecretStr | None = None
    broker: SecretStr | None = None

    masters: Networks = (ip_network("127.0.0.0/8"), ip_network("::1"))
    tokens: Tokens = {}
    api_keys: Listed[SecretStr] = ()
    trusted_proxies: Networks = ()
    operators: Listed[str] = ()
    master: SettingsByMaster = {}
    host_names: Hosts = ()
    public_url: Url | None = None
    tls_cert: File | None = None
    tls_key: File | None = None
    keep_alive: Annotated[int, Field(ge=0, le=3600)] = 0

    db_type: Lowered[ServerType] = "mssql"
    db_options: DriverOptions = {}
    console_db: SecretStr = SecretStr("catalogue")
    db_hosts: Hosts = ()
    # Longer rides out a slower restart; shorter tells the master sooner.
    db_patience: Seconds = 60
    auto_migrate: bool = True
    table_prefix: TablePrefix = ""
    db_schema: SchemaName = ""
    video: VideoSetting = None

    callback_detail: bool = True
    callback_hosts: Hosts = ()
    callback_wsdl: File | None = None
    callback_operation: str = ""
    callback_fields: FieldsByParameter = {}

    caches: Listed[CacheTemplate] = ("https://itorrents.net/torrent/{HASH}.torrent",)
    crawl_private: bool = False
    host_connections: Annotated[int, Field(ge=1, le=4096)] = 8
    host_rate: Annotated[float, Field(ge=0)] = 10
    threads: Annotated[int, Field(ge=1, le=1024)] = 256
    fetch_timeout: Seconds = 20
    retries: Annotated[int, Field(ge=0, le=100)] = 2

    dht: bool = False
    dht_listen: Listed[OwnEndpoint] = ()
    dht_bootstrap: Listed[Endpoint] = (
        "dht.libtorrent.org:25401",
        "router.bittorrent.com:6881",
        "dht.transmissionbt.com:6881",
    )
    # Most lookups fail, and take the whole time limit. So these two set the rate.
    dht_lookups: Annotated[int, Field(ge=1, le=1500)] = 500
    dht_timeout: Seconds = 40

    max_files: Annotated[int, Field(ge=0)] = 200
    over_max_files: Lowered[Literal["skip", "truncate"]] = "skip"
    rules: File | None = None
    profiles: Listed[Folder] = ()
    archive_dir: Folder | None = None

    watch: Watches = ()
    retry_misses: Listed[Duration] = (3600, 6 * 3600, 86_400, 7 * 86_400)
    trackers: Listed[ScrapeUrl] = ()
    magnet_trackers: Listed[AnnounceUrl] = ()
    geoip: File | None = None

    max_queue: Annotated[int, Field(ge=1)] = 5_000_000
    keep_jobs_days: Annotated[float, Field(gt=0, le=3650)] = 7

    logging: File | None = None
    log_level: Lowered[Literal["debug", "info", "warning", "error", "critical"]] = "info"
    notify_interval: Seconds = 60

    @property
    def in_cluster(self) -> bool:
        return self.ledger is not None

    @property
    def operator_names(self) -> frozenset[str]:
        """The names in `tokens` that are operators. A sole token is the operator's."""
        return frozenset(self.tokens if len(self.tokens) == 1 else self.operators)

    def model_post_init(self, _: object) -> None:
        if (self.ledger is None) != (self.broker is None):
            unset = "BROKER" if self.ledger else "LEDGER"
            raise BadSetting(
                _PREFIX + unset, "is not set; a cluster needs both a ledger and a broker"
            )

    def for_master(self, name: str) -> "Settings":
        """A copy in which the keys under `[master.NAME]` replace those of the top level."""
        own = self.master.get(name)
        if not own:
            return self
        changes = own.given | {"profiles": (*own.profiles, *self.profiles)}
        if own.video and self.video:
            changes["video"] = own.video.inheriting(self.video)
        return self.model_copy(update=changes)

    def with_flags(self, **flags: object) -> "Settings":
        """A copy in which the command's flags win, where they were given."""
        return self.model_copy(update={name: each for name, each in flags.items() if each})

    def on_any_dht_port(self) -> "Settings":
        """A copy that listens on any free port, for a second DHT node on this machine."""
        listen = tuple(f"{each.rpartition(':')[0]}:0" for each in self.dht_listen)
        return self.model_copy(update={"dht_listen": listen})

    @field_validator("operators")
    @classmethod
    def _have_tokens(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        unknown = set(names) - info.data.get("tokens", {}).keys()
        if unknown:
            raise ValueError(f"{min(unknown).partition(':')[0]} is not a name in INFOANT_TOKENS")
        return names

    @field_validator("watch")
    @classmethod
    def _have_databases(cls, watches: tuple[Watch, ...], info: ValidationInfo) -> tuple[Watch, ...]:
        usual = {"db": info.data.get("console_db")}
        return tuple(each if each.db else each.model_copy(update=usual) for each in watches)

    @field_validator("*", mode="before")
    @classmethod
    def _empty_means_default(cls, value: object, info: ValidationInfo) -> object:
        """Takes `INFOANT_X=` as unset, as an env file means it. For a list, it means none."""
        field = cls.model_fields[str(info.field_name)]
        if value == "" and not isinstance(field.default, tuple):
            return field.get_default(call_default_factory=True)
        return value

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        return (sources["init_settings"],)


def load_settings() -> Settings:
    """Reads the settings from the file and the environment.

    Raises BadSetting, which names the setting but never repeats a secret.
    """
    path = _settings_file()
    from_file = _read_toml(path) if path else {}
    from_environment = EnvSettingsSource(Settings)()
    try:
        return Settings(**(from_file | from_environment))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = str(error["loc"][0])
        problem = error["msg"].removeprefix("Value error, ")
        if key in ("video", "watch", "master") and (within := error["loc"][1:]):
            steps = [f"number {each + 1}" if isinstance(each, int) else each for each in within]
            problem = f"{(', ' if key == 'watch' else '.').join(steps)}: {problem}"
        name = _PREFIX + key.upper()
        place = name if key in from_environment else f"{key} in {path} ({name})"
        raise BadSetting(place, problem) from None


def unknown_variables() -> dict[str, str | None]:
    """The variables that look like ours and are not, each with the nearest that is."""
    known = [*map(str.upper, Settings.model_fields), *_OTHER_VARIABLES]
    nearest = {}
    for variable in sorted(os.environ):
        prefix, _, name = variable.upper().partition("_")
        if f"{prefix}_" == _PREFIX and name not in known and not name.startswith("TEST_"):
            close = get_close_matches(name, known, 1)
            nearest[variable] = _PREFIX + close[0] if close else None
    return nearest


def make_data_folder(folder: Path) -> None:
    """Makes a folder within INFOANT_DATA_DIR, for this user alone. Raises BadSetting."""
    try:
        make_private_folder(folder)
    except OSError as error:
        raise BadSetting("INFOANT_DATA_DIR", f"cannot make {folder}: {error.strerror}") from None


def _settings_file() -> Path | None:
    named = os.environ.get(f"{_PREFIX}CONFIG")
    if named:
        return Path(named)
    folders = (Path(), platformdirs.user_config_path("infoant", appauthor=False))
    return next((path for folder in folders if (path := folder / "infoant.toml").exists()), None)


def _read_toml(path: Path) -> dict[str, Any]:
    """The file's settings. Raises BadSetting for bad TOML, and for a name that is no setting."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BadSetting(str(path), "is not UTF-8 text; save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise BadSetting(str(path), str(error)) from None
    for key in table.keys() - Settings.model_fields.keys():
        close = get_close_matches(key.lower().removeprefix(_PREFIX.lower()), Settings.model_fields)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise BadSetting(f"{key} in {path}", f"there is no such setting{hint}")
    return table

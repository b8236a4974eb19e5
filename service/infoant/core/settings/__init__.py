"""The operator's settings. Each one's docstring goes into the manual, by `make docs`."""

from ipaddress import ip_network
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from infoant.core.errors import BadSetting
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

PREFIX = "INFOANT_"


class Settings(BaseSettings):
    """All settings.

    `Settings(...)` holds only what it is given; `loading.load_settings` reads the operator's.
    """

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, frozen=True, extra="forbid", allow_inf_nan=False
    )

    data_dir: Folder = Field(
        default_factory=lambda: platformdirs.user_data_path("infoant", appauthor=False)
    )
    """The folder, on a local disk, for the job ledger, the secret key and the embedded catalogues
    (`catalogues/NAME.sqlite3`). The default is `~/.local/share/infoant` on Linux. A new folder gets
    mode 0700, and a new catalogue 0600.
    """
    secret_key: Annotated[SecretStr, Field(min_length=16)] | None = None
    """At least 16 characters, with which the ledger's passwords and addresses are encrypted.
    Without it, the first start makes the file `secret.key` in the data folder.
    """

    bind: Bind = "127.0.0.1:8710"
    """The address on which `serve` listens."""
    workers: Annotated[int, Field(ge=1)] | None = None
    """The number of processes of `serve` or `worker`. The default is one for each core, and then on
    Linux each process keeps to a core of its own.
    """

    ledger: SecretStr | None = None
    """The PostgreSQL URL of a cluster's ledger. Set it together with `broker`."""
    broker: SecretStr | None = None
    """The Redis URL of a cluster."""

    masters: Networks = (ip_network("127.0.0.0/8"), ip_network("::1"))
    """The addresses and CIDR ranges that may call. A range wider than a /8 needs `tokens`."""
    tokens: Tokens = {}
    """Pairs of `name:token`. When there are any, a master must send one by HTTP Basic. Without
    tokens, all allowed callers count as one master.
    """
    api_keys: Listed[SecretStr] = ()
    """Keys that open the Torznab and JSON routes, and nothing else, from any address."""
    trusted_proxies: Networks = ()
    """The proxies that may send `X-Forwarded-*`, `Forwarded` or `X-Real-IP`. Each of their requests
    must name a client. Such a header from anyone else is refused.
    """
    operators: Listed[str] = ()
    """The names in `tokens` that may block, prune, see every job and use every catalogue. When this
    is set, only they may use the console. With one token or none, that caller is the operator.
    """
    master: SettingsByMaster = {}
    """Each master's own settings: see `[master.NAME]` below. The variable takes JSON."""
    host_names: Hosts = ()
    """More names, such as `*.example.org`, by which browsers and loopback callers may reach a
    service without tokens. IP addresses, `localhost`, the machine's name and that in `public_url`
    always work. Other names are refused, to defeat DNS rebinding.
    """
    public_url: Url | None = None
    """The address that is written into the WSDL. By default it comes from each request, and without
    a path it gets the request's path.
    """
    tls_cert: File | None = None
    """A PEM certificate. With it and `tls_key`, `serve` speaks HTTPS."""
    tls_key: File | None = None
    """The certificate's unencrypted PEM key."""
    keep_alive: Annotated[int, Field(ge=0, le=3600)] = 0
    """The seconds for which a client's connection stays open between requests. Set it only above
    the time for which your clients keep an idle connection, or a call may meet a connection that is
    just being closed.
    """

    db_type: Lowered[ServerType] = "mssql"
    """The type of server when `run` gives `dbip` but no `dbType`: `mssql`, `postgresql` or `mysql`.
    """
    db_options: DriverOptions = {}
    """Arguments for each type's driver, as `postgresql.sslmode=require,mssql.encryption=require` or
    JSON. In the file, each type has a table such as `[db_options.postgresql]`.
    """
    console_db: SecretStr = SecretStr("catalogue")
    """The catalogue of the console, Torznab and the JSON routes, and the default of commands and
    watches. It is an embedded catalogue's name, or a URL as for `--db`.
    """
    db_hosts: Hosts = ()
    """The host names, `*.example.org` patterns, addresses and ranges that a master may name as its
    database. By default it may name any that is not link-local.
    """
    db_patience: Seconds = 60
    """The seconds that a job waits for a database that is down, silent or full, or for a new
    password, before it ends with -3.
    """
    auto_migrate: bool = True
    """When this is false, only `infoant migrate` changes a catalogue's schema."""
    table_prefix: TablePrefix = ""
    """Up to 30 ASCII letters, digits or `_` that go before the names of infoant's tables, indexes
    and constraints on a database server.
    """
    db_schema: SchemaName = ""
    """The schema for infoant's tables on a database server. It is made if it is missing. On MySQL a
    schema is a database, which all catalogues would share, so use the prefix there.
    """
    video: VideoSetting = None
    """The master's own table of videos: see `[video]` below. The variable takes JSON."""

    callback_detail: bool = True
    """When this is false, a callback holds only `sessionId` and `status`."""
    callback_hosts: Hosts = ()
    """The hosts that a master may name for its callback, written as in `db_hosts`."""
    callback_wsdl: File | None = None
    """A file with the master's own WSDL for the callback."""
    callback_operation: str = ""
    """The operation to call, if that WSDL has several."""
    callback_fields: FieldsByParameter = {}
    """Which of our fields each of that operation's parameters gets, as `in0=sessionId,in1=status`.
    """

    caches: Listed[CacheTemplate] = ("https://itorrents.net/torrent/{HASH}.torrent",)
    """The URL templates of torrent caches, which are asked in order. `{HASH}` is the hash in upper
    case, `{hash}` in lower case, and `{HEAD}` and `{TAIL}` its first and last two characters in
    upper case. A `user:password@` or `token@` is sent only to that origin.
    """
    crawl_private: bool = False
    """Whether pages, links and redirects may lead to private or loopback addresses. A cache's own
    host and port are always allowed, and link-local addresses never are.
    """
    host_connections: Annotated[int, Field(ge=1, le=4096)] = 8
    """The most requests at once to one host, for the whole service or cluster. A host on an unusual
    port counts as another host.
    """
    host_rate: Annotated[float, Field(ge=0)] = 10
    """The most requests a second to one host, for the whole service or cluster. 0 is no limit."""
    threads: Annotated[int, Field(ge=1, le=1024)] = 256
    """The most fetches that one process has under way, for each kind of work."""
    fetch_timeout: Seconds = 20
    """The seconds that one request may take, with its redirects."""
    retries: Annotated[int, Field(ge=0, le=100)] = 2
    """The further tries at each cache or page after a transient error."""

    dht: bool = False
    """Whether to ask BitTorrent peers when the caches miss, and to allow harvesting."""
    dht_listen: Listed[OwnEndpoint] = ()
    """The `ADDRESS:PORT` entries for the DHT node, for UDP and TCP. The default is any address and
    port 6881. Port 0 is any free port, and if a port is taken, the next is tried.
    """
    dht_bootstrap: Listed[Endpoint] = (
        "dht.libtorrent.org:25401",
        "router.bittorrent.com:6881",
        "dht.transmissionbt.com:6881",
    )
    """The `HOST:PORT` entries of the DHT's routers. If all are private addresses, the DHT is
    private, and nothing outside the private ranges is contacted. The same holds without routers if
    `dht_listen` has only private addresses.
    """
    dht_lookups: Annotated[int, Field(ge=1, le=1500)] = 500
    """The most lookups at once on this machine, up to 1,500. Most lookups take their whole time
    limit, so this divided by `dht_timeout` is the rate to expect.
    """
    dht_timeout: Seconds = 40
    """The seconds that one lookup may take."""

    max_files: Annotated[int, Field(ge=0)] = 200
    """The most files in a torrent, not counting padding. 0 is no limit. It applies to imports too.
    """
    over_max_files: Lowered[Literal["skip", "truncate"]] = "skip"
    """With `skip`, a torrent with more files is skipped and counted. With `truncate`, it is stored
    with its first files.
    """
    rules: File | None = None
    """A rules file, whose sections replace the built-in ones. It is read at start."""
    profiles: Listed[Folder] = ()
    """YAML files of profiles, or folders of them. They are tried before the built-in example. An
    edit is picked up within a second, and a bad edit is logged and changes nothing.
    """
    archive_dir: Folder | None = None
    """A folder that keeps each catalogued torrent as `TAIL/HASH.torrent`, and is asked before the
    network. All catalogues share it. A file holds only `info` and `encoding`, and a torrent whose
    `info` names a tracker is left out.
    """

    watch: Watches = ()
    """The watches: see `[[watch]]` below. The variable takes a JSON list."""
    retry_misses: Listed[Duration] = (3600, 6 * 3600, 86_400, 7 * 86_400)
    """The delays before each later try of a missed hash, such as `1h,6h`. Plain numbers are
    seconds.
    """
    trackers: Listed[ScrapeUrl] = ()
    """The `udp://` and `http(s)://` trackers to ask for seeders. They see your address and the
    hashes of your public torrents.
    """
    magnet_trackers: Listed[AnnounceUrl] = ()
    """The trackers that are added to public torrents' magnet links and files. Everyone who gets a
    link sees them, so name none that has a key.
    """
    geoip: File | None = None
    """An MMDB file, such as MaxMind's or DB-IP's, that is read at start. It turns the IP addresses
    in logs and DHT announces into the table `demand`. `crawl` and `harvest` send addresses to the
    service only if they have this setting too.
    """

    max_queue: Annotated[int, Field(ge=1)] = 5_000_000
    """The number of unfinished items beyond which `run` gives `Server.Busy`."""
    keep_jobs_days: Annotated[float, Field(gt=0, le=3650)] = 7
    """The days for which a finished job stays in the ledger. It also stays while its callback is
    owed.
    """

    logging: File | None = None
    """Your own copy of `logging.yaml`."""
    log_level: Lowered[Literal["debug", "info", "warning", "error", "critical"]] = "info"
    """`debug`, `info`, `warning`, `error` or `critical`. Unless this or `logging` is set, commands
    other than `serve` and `worker` log only warnings and errors.
    """
    notify_interval: Seconds = 60
    """The least number of seconds between two notifications. A burst of events is sent as one
    digest, with its counts and first 50 lines.
    """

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
                PREFIX + unset, "is not set; a cluster needs both a ledger and a broker"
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

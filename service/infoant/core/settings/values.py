"""The types of the settings' values: how each is read from text, and checked."""

import json
import re
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    model_validator,
)
from pydantic_settings import NoDecode

from infoant.core.addresses import (
    Network,
    http_parts,
    parse_address,
    parse_host_entry,
    split_endpoint,
)

T = TypeVar("T")
ServerType = Literal["mssql", "postgresql", "mysql"]

EMBEDDED_NAME = re.compile(r"[\w-]{1,100}")

_NUMBER = r"\d{1,10}(?:\.\d{1,6})?"
_SPAN = rf"({_NUMBER})(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)"
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class TomlTable(BaseModel):
    """A setting with keys of its own. In TOML, any setting that is written below it lands in it."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    heading: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: object) -> object:
        if isinstance(given, dict) and (unknown := given.keys() - cls.model_fields.keys()):
            raise ValueError(
                f"{min(unknown)} is not one of {', '.join(cls.model_fields)} "
                f"(in infoant.toml, other settings go above {cls.heading})"
            )
        return given


def _split(value: object) -> object:
    if isinstance(value, int | float):  # in TOML, a list of one number
        return [value]
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _network(value: object) -> Network:
    return ip_network(str(value), strict=False)


def _host_entry(entry: str) -> str:
    parse_host_entry(entry)
    return entry


def _endpoint(text: str) -> str:
    split_endpoint(text)
    return text


def bind_address(text: str) -> str:
    return _endpoint(f"0.0.0.0{text}" if text.startswith(":") else text)


def _own_endpoint(text: str) -> str:
    parse_address(split_endpoint(text)[0])
    return text


def _http_url(url: str) -> str:
    if not http_parts(url):
        raise ValueError("needs an address that starts with http:// or https://")
    return url


def _cache_template(template: str) -> str:
    fields = set(re.findall(r"\{(.*?)\}", template))
    unknown = fields - {"HASH", "hash", "HEAD", "TAIL"}
    if unknown:
        raise ValueError(f"{{{min(unknown)}}} is not one of {{HASH}}, {{hash}}, {{HEAD}}, {{TAIL}}")
    if not fields & {"HASH", "hash"}:
        raise ValueError("each template needs {HASH} or {hash}")
    _http_url(template.format(HASH="0", hash="0", HEAD="0", TAIL="0"))
    return template


def _token_table(value: object) -> object:
    """Reads `name:token` pairs."""
    pairs = _split(value)
    if not isinstance(pairs, list):
        return value
    table = dict(str(pair).partition(":")[::2] for pair in pairs)
    if not all(name and token for name, token in table.items()):
        raise ValueError("each entry must be name:token")
    if len(table) < len(pairs):
        raise ValueError("a name is given twice")
    return table


def _option_table(value: object) -> object:
    """Reads the drivers' options, from JSON or from `type.option=value` pairs."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        return json.loads(value)
    table: dict[str, dict[str, object]] = {}
    for pair in filter(str.strip, value.split(",")):
        match = re.fullmatch(r"\s*(\w+)\.(\w+)=(.*?)\s*", pair)
        if not match:
            raise ValueError("each entry must be type.option=value, as postgresql.sslmode=require")
        table.setdefault(match[1], {})[match[2]] = _plain_value(match[3])
    return table


def _field_table(value: object) -> object:
    """Reads the callback's fields by parameter, from JSON or from `parameter=field` pairs."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        return json.loads(value)
    pairs = [pair.partition("=") for pair in value.split(",") if pair.strip()]
    if not all(parameter.strip() and field.strip() for parameter, _, field in pairs):
        raise ValueError("each entry must be parameter=field, as in0=sessionId")
    return {parameter.strip(): field.strip() for parameter, _, field in pairs}


def _plain_value(text: str) -> bool | int | str:
    """An option's value as a boolean, a number or text. To a driver, the string "false" is true."""
    return int(text) if text.isdecimal() else {"true": True, "false": False}.get(text, text)


def _table_prefix(text: str) -> str:
    # PostgreSQL cuts a name at 63 bytes, and our longest index has 29.
    text = text.strip()
    if not re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]{0,29})?", text):
        raise ValueError("needs up to 30 ASCII letters, digits or '_', and no digit first")
    return text


def _schema_name(text: str) -> str:
    text = text.strip()
    if not re.fullmatch(r"[\w-]*", text) or len(text.encode()) > 63:
        raise ValueError("needs up to 63 letters, digits, '_' or '-', without quotes")
    return text


def read_seconds(value: object) -> object:
    """Reads a duration such as 10m or 1h30m. Anything but text is left for the model to judge."""
    if not isinstance(value, str):
        return value
    if not re.fullmatch(rf"(?:{_SPAN})+|{_NUMBER}", text := "".join(value.lower().split())):
        raise ValueError(f"{value!r} is not a time like 30s, 10m, 6h or 7d")
    spans = re.findall(_SPAN, text) or [(text, "s")]
    return sum(float(number) * _UNIT_SECONDS[unit[0]] for number, unit in spans)


def _tracker(url: str) -> str:
    """Gives the address to scrape: for HTTP, the announce address changed as BEP 48 says."""
    if url.lower().startswith("udp://"):
        parts = http_parts(f"http{url[3:]}")
        if not (parts and parts.port):
            raise ValueError("a UDP tracker needs a port, as in udp://tracker.example.org:6969")
        return f"udp{url[3:]}"
    parts = http_parts(url)
    if not parts:
        raise ValueError("each entry must start with udp://, http:// or https://")
    # A key may come before or after the word, as in /KEY/announce and /announce/KEY.
    path = parts.path.rstrip("/") or "/scrape"
    before, announce, after = path.rpartition("/announce")
    if not (announce or "/scrape" in path):
        raise ValueError(f"{parts.hostname} cannot be scraped: its path has no /announce")
    return parts._replace(path=f"{before}/scrape{after}" if announce else path).geturl()


def _announce_url(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in ("udp", "http", "https", "ws", "wss") or not http_parts(
        f"http://{rest}"
    ):
        raise ValueError("each entry must start with udp://, http://, https:// or wss://")
    return url


def _absolute(path: Path) -> Path:
    return path.expanduser().absolute()


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


Listed = Annotated[tuple[T, ...], NoDecode, BeforeValidator(_split)]
Networks = Listed[Annotated[Network, BeforeValidator(_network)]]
Hosts = Listed[Annotated[str, AfterValidator(_host_entry)]]
Folder = Annotated[Path, AfterValidator(_absolute)]
File = Annotated[Path, AfterValidator(_absolute), AfterValidator(_existing)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Duration = Annotated[float, BeforeValidator(read_seconds), Field(gt=0, le=366 * 86_400)]
Lowered = Annotated[T, BeforeValidator(_lower)]
Url = Annotated[str, AfterValidator(_http_url)]
CacheTemplate = Annotated[str, AfterValidator(_cache_template)]
ScrapeUrl = Annotated[str, AfterValidator(_tracker)]
AnnounceUrl = Annotated[str, AfterValidator(_announce_url)]
Bind = Annotated[str, AfterValidator(bind_address)]
Endpoint = Annotated[str, AfterValidator(_endpoint)]
OwnEndpoint = Annotated[str, AfterValidator(_own_endpoint)]
Tokens = Annotated[dict[str, SecretStr], NoDecode, BeforeValidator(_token_table)]
DriverOptions = Annotated[
    dict[ServerType, dict[str, bool | int | str]], NoDecode, BeforeValidator(_option_table)
]
FieldsByParameter = Annotated[dict[str, str], NoDecode, BeforeValidator(_field_table)]
TablePrefix = Annotated[str, AfterValidator(_table_prefix)]
SchemaName = Annotated[str, AfterValidator(_schema_name)]

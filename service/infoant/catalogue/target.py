"""Which database a job's results go to."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from infoant.core.addresses import is_host
from infoant.core.errors import BadParameter
from infoant.core.settings.values import EMBEDDED_NAME

EMBEDDED = "embedded"
SQLITE_FILE = "sqlite"
USUAL_PORTS = {"mssql": 1433, "postgresql": 5432, "mysql": 3306}

_INSTANCE = re.compile(r"[\w$#]{1,128}")
_MAX_LENGTH = 256
_MAX_MSSQL_BYTES = 128  # FreeTDS silently drops a longer value, and logs in without it
_TYPE_ALIASES = {"postgres": "postgresql", "mariadb": "mysql"}


@dataclass(frozen=True)
class Target:
    """A database and the login for it."""

    type: str  # a server type, EMBEDDED, or SQLITE_FILE (for the operator's commands only)
    name: str
    host: str = ""
    port: int = 0
    user: str = ""
    password: str = field(default="", repr=False)
    # Where its master keeps our tables. None leaves that to the top level of the settings.
    table_prefix: str | None = None
    db_schema: str | None = None

    def __str__(self) -> str:
        if not self.host:
            return f"{self.type}:{self.name}"
        user = f"{self.user}@" if self.user else ""
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = f":{self.port}" if self.port else ""
        return f"{self.type}://{user}{host}{port}/{self.name}"

    @property
    def key(self) -> str:
        """A text that is the same for targets which differ only in their password."""
        layout = {"prefix": self.table_prefix, "schema": self.db_schema}
        given = [f"{name}={value}" for name, value in layout.items() if value is not None]
        return " ".join([str(self), *given])

    @property
    def as_option(self) -> str:
        """The target as `--db` takes it, without the password."""
        if self.type == SQLITE_FILE:
            return f"sqlite:///{self.name}"
        return str(self) if self.host else self.name

    @classmethod
    def from_request(
        cls,
        dbip: str,
        dbport: int,
        dbname: str,
        dbuser: str,
        dbpw: str,
        db_type: str,
        *,
        default_type: str,
    ) -> "Target":
        """The target that a SOAP call's parameters name. Raises BadParameter."""
        dbip = dbip.strip()
        dbname = dbname.strip()
        dbuser = dbuser.strip()
        db_type = db_type.strip().lower()
        if not dbip:
            if dbuser or db_type:
                raise BadParameter(
                    "dbip", f"is empty, though {'dbuser' if dbuser else 'dbType'} is given"
                )
            return cls._embedded(dbname, "dbname")

        db_type = db_type or default_type
        if db_type not in USUAL_PORTS:
            raise BadParameter("dbType", f"must be one of {', '.join(USUAL_PORTS)}")
        if not 0 <= dbport <= 65535:
            raise BadParameter("dbport", "must be from 0 to 65535")
        if not dbname:
            raise BadParameter("dbname", "is empty")
        for parameter, value in (("dbname", dbname), ("dbuser", dbuser)):
            if len(value) > _MAX_LENGTH or not value.isprintable():
                raise BadParameter(parameter, "is too long, or holds a control character")
        if "://" in dbname or "password=" in dbname.lower():  # it would be shown in the log
            raise BadParameter("dbname", "is a connection string, where a name is expected")
        for parameter, value in (("dbname", dbname), ("dbuser", dbuser), ("dbpw", dbpw)):
            if db_type == "mssql" and len(value.encode(errors="replace")) > _MAX_MSSQL_BYTES:
                problem = (
                    f"is over {_MAX_MSSQL_BYTES} bytes in UTF-8, the SQL Server driver's limit"
                )
                raise BadParameter(parameter, problem)
        host = _checked_host(dbip, db_type)
        port = dbport if "\\" in host else dbport or USUAL_PORTS[db_type]
        if ":" in host and not port:
            raise BadParameter("dbport", "is needed for an instance at an IPv6 address")
        return cls(db_type, dbname, host, port, dbuser, dbpw)

    @classmethod
    def from_option(cls, value: str) -> "Target":
        """The target that `--db` names: an embedded catalogue, or an SQLAlchemy URL.

        Raises BadParameter.
        """
        if "://" not in value:
            return cls._embedded(value, "--db")
        try:
            url = make_url(value)
        except (ArgumentError, ValueError):
            raise BadParameter(
                "--db", "is not a URL like postgresql://user:password@host/name"
            ) from None
        backend = url.drivername.partition("+")[0]
        if url.query:
            raise BadParameter("--db", "takes no options after '?'; set INFOANT_DB_OPTIONS")
        if backend == SQLITE_FILE:
            if not url.database or url.database == ":memory:":
                raise BadParameter("--db", "needs a file, as in sqlite:///catalogue.sqlite3")
            return cls(SQLITE_FILE, str(Path(url.database).expanduser().absolute()))
        if "@" in (url.host or ""):
            raise BadParameter("--db", "has an '@' in its password; write it as %40")
        try:
            return cls.from_request(
                url.host or "",
                url.port or 0,
                url.database or "",
                url.username or "",
                url.password or "",
                _TYPE_ALIASES.get(backend, backend),
                default_type="",
            )
        except BadParameter as error:
            part = {"dbip": "host", "dbType": "scheme", "dbpw": "password"}.get(
                error.name, error.name.removeprefix("db")
            )
            raise BadParameter("--db", f"the {part} {error.problem}") from None

    @classmethod
    def _embedded(cls, name: str, parameter: str) -> "Target":
        if not EMBEDDED_NAME.fullmatch(name) or len(name.encode()) > 200:
            raise BadParameter(
                parameter, "an embedded catalogue's name is 1 to 100 letters, digits, '_' or '-'"
            )
        return cls(EMBEDDED, name)


def _checked_host(dbip: str, db_type: str) -> str:
    """The host and any instance in `dbip`. Raises BadParameter.

    Drivers would take other text for a socket path, a list of hosts, or options.
    """
    host, separator, instance = dbip.partition("\\")
    host = host.removeprefix("[").removesuffix("]")
    if db_type == "mssql" and host in (".", "(local)"):
        host = "localhost"
    names_instance = db_type == "mssql" and _INSTANCE.fullmatch(instance)
    if not is_host(host) or (separator and not names_instance):
        raise BadParameter(
            "dbip", "is not a host name or an IP address (a port goes apart from it)"
        )
    return host + separator + instance

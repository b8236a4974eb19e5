"""Where the service keeps its files."""

from dataclasses import dataclass
from pathlib import Path

from infoant.core.errors import BadSetting
from infoant.core.files import make_private_folder


@dataclass(frozen=True)
class Paths:
    """The files and folders of one service."""

    ledger: Path
    secret_key: Path
    catalogues: Path
    locks: Path
    routing_tables: Path
    catalogue_file: Path | None = None  # a command's `--db`, in place of `catalogues`

    @property
    def peers_lock(self) -> Path:
        """The lock that elects the DHT worker. Each ledger has its own."""
        return self.ledger.with_name("peers.lock")

    @property
    def service_lock(self) -> Path:
        """The lock that each `serve` on this ledger holds, shared."""
        return self.ledger.with_name("service.lock")

    @classmethod
    def within(cls, data_dir: Path) -> "Paths":
        return cls(
            ledger=data_dir / "ledger.sqlite3",
            secret_key=data_dir / "secret.key",
            catalogues=data_dir / "catalogues",
            locks=data_dir / "locks",
            routing_tables=data_dir / "dht",
        )

    def create(self) -> None:
        for folder in (self.ledger.parent, self.catalogues, self.locks, self.routing_tables):
            make_data_folder(folder)


def make_data_folder(folder: Path) -> None:
    """Makes a folder within INFOANT_DATA_DIR, for this user alone. Raises BadSetting."""
    try:
        make_private_folder(folder)
    except OSError as error:
        raise BadSetting("INFOANT_DATA_DIR", f"cannot make {folder}: {error.strerror}") from None

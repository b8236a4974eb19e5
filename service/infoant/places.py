"""Where the service keeps its files."""

from dataclasses import dataclass
from pathlib import Path

from infoant.errors import BadSetting


@dataclass(frozen=True)
class Places:
    ledger: Path
    secret_key: Path
    catalogues: Path
    locks: Path

    @classmethod
    def within(cls, data_dir: Path) -> "Places":
        return cls(
            ledger=data_dir / "ledger.sqlite3",
            secret_key=data_dir / "secret.key",
            catalogues=data_dir / "catalogues",
            locks=data_dir / "locks",
        )

    def create(self) -> None:
        for folder in (self.ledger.parent, self.catalogues, self.locks):
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise BadSetting(
                    "INFOANT_DATA_DIR", f"cannot make {folder}: {error.strerror}"
                ) from None

"""`infoant backup`: saves the ledger and the embedded catalogues."""

from pathlib import Path

import click

from infoant.catalogue.target import EMBEDDED
from infoant.cli.common import json_option, quiet_settings
from infoant.cli.output import note, plain, print_json
from infoant.core.errors import UsageError
from infoant.core.text import counted, size
from infoant.server.backup import back_up
from infoant.server.bootstrap import own_targets
from infoant.server.paths import Paths


@click.command("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@json_option
def command(folder: Path, as_json: bool) -> None:
    """Save the ledger and the embedded catalogues to FOLDER, even while the service runs.

    FOLDER must be new or empty. With the secret key added, it works as INFOANT_DATA_DIR.
    """
    settings = quiet_settings()
    if settings.in_cluster:
        raise UsageError("a cluster's ledger and catalogues are on servers; use pg_dump for those")
    elsewhere = [str(target) for target in own_targets(settings) if target.type != EMBEDDED]
    saved = back_up(settings.data_dir, folder)
    total = sum((folder / path).stat().st_size for path in saved)
    if as_json:
        files = [path.as_posix() for path in saved]
        print_json({"folder": str(folder), "files": files, "bytes": total, "notSaved": elsewhere})
    else:
        click.echo(plain(f"Saved {counted(len(saved), 'file')}, {size(total)}, to {folder}."))
    for target in elsewhere:
        note(f"{target} is not embedded, so it is not in the backup.")
    key = Paths.within(settings.data_dir).secret_key
    if settings.secret_key:
        note("The secret key is not in it. To restore, set the same INFOANT_SECRET_KEY.")
    elif key.exists():
        note(
            f"The secret key is not in it. Keep a copy of {key} in another place; "
            f"to restore, put that at {Paths.within(folder).secret_key}."
        )

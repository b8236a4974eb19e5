"""Which modules a command loads, since imports are most of the time that it takes to start."""

import subprocess
import sys

import pytest
from alembic.script import ScriptDirectory

from infoant.catalogue.schema import MIGRATIONS
from infoant.jobs.ledger.storage import MIGRATIONS as LEDGER_MIGRATIONS
from tests.support.service import environment, infoant
from tests.support.torrents import torrent

RUN_AND_LIST_MODULES = """
import sys
from infoant.cli import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
NOT_FOR_A_SEARCH = {
    *("alembic", "rich", "flask", "spyne", "lxml", "requests", "urllib3", "pycurl", "redis"),
    *("infoant.torrents.rules", "infoant.net.fetcher", "infoant.net.client", "infoant.jobs"),
}


def run(folder, *arguments):
    """Returns the command's output, and the modules that it loaded."""
    command = [sys.executable, "-c", RUN_AND_LIST_MODULES, *arguments]
    result = subprocess.run(
        command, env=environment(folder), cwd=folder, capture_output=True, check=True
    )
    return result.stdout.decode(), set(result.stderr.decode().splitlines()[-1].split())


def test_listing_the_commands_imports_none_of_them(tmp_path):
    output, modules = run(tmp_path, "--help")
    assert "Run the SOAP service." in output
    assert not {name for name in modules if name.startswith("infoant.cli.")}
    assert not modules & {"sqlalchemy", "pydantic", *NOT_FOR_A_SEARCH}


def test_a_search_of_a_current_catalogue_loads_only_what_it_needs(tmp_path):
    (path := tmp_path / "sintel.torrent").write_bytes(torrent("Sintel.mkv").data)
    assert infoant(tmp_path, "import", path).returncode == 0
    output, modules = run(tmp_path, "search", "sintel")
    assert "Sintel.mkv" in output
    assert not modules & NOT_FOR_A_SEARCH


@pytest.mark.parametrize("migrations", [MIGRATIONS, LEDGER_MIGRATIONS])
def test_the_names_of_the_migrations_give_the_versions_that_alembic_finds(migrations):
    scripts = ScriptDirectory(migrations.folder, version_locations=[migrations.folder])
    assert migrations.versions == [each.revision for each in scripts.walk_revisions()][::-1]

"""Gathers the tokens that an earlier release may have stored in a catalogue's page records."""

from infoant.catalogue.target import Target
from infoant.core.masking.records import secrets_in_addresses
from infoant.core.settings import Settings
from infoant.jobs.ledger.sealing import start_secrets
from infoant.profiles.loading import Profiles
from infoant.server.bootstrap import open_job_ledger
from infoant.server.paths import Paths
from infoant.server.secret_key import existing_vault
from infoant.watches.reports import target_of


def known_secrets(settings: Settings, target: Target) -> set[str]:
    """The tokens of the profiles, and of the watches' and the ledger's start addresses."""
    secrets = set(Profiles(settings.profiles).secrets)
    for watch in settings.watch:
        if str(target_of(watch)) == str(target):
            secrets |= secrets_in_addresses(watch.site)
    paths = Paths.within(settings.data_dir)
    if settings.in_cluster or paths.ledger.exists():
        ledger = open_job_ledger(settings, paths)
        try:
            secrets |= start_secrets(ledger, existing_vault(settings, paths.secret_key), target)
        finally:
            ledger.engine.dispose()
    return secrets

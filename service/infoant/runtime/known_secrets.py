"""Gathers the tokens that an earlier release may have stored in a catalogue's page records."""

from infoant.api.watches import target_of
from infoant.catalogue.record_masks import secrets_in_address
from infoant.catalogue.target import Target
from infoant.ledger.sealing import start_secrets
from infoant.pages.profiles import Profiles
from infoant.runtime.bootstrap import open_job_ledger
from infoant.runtime.paths import Paths
from infoant.runtime.secret_key import existing_vault
from infoant.settings import Settings


def known_secrets(settings: Settings, target: Target) -> set[str]:
    """Those of the profiles, and of the start addresses that the watches and the ledger have."""
    secrets = set(Profiles(settings.profiles).secrets)
    for watch in settings.watch:
        if str(target_of(watch)) == str(target):
            secrets.update(*map(secrets_in_address, watch.site))
    paths = Paths.within(settings.data_dir)
    if settings.in_cluster or paths.ledger.exists():
        ledger = open_job_ledger(settings, paths)
        try:
            secrets |= start_secrets(ledger, existing_vault(settings, paths.secret_key), target)
        finally:
            ledger.engine.dispose()
    return secrets

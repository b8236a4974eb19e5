"""Cleans and classifies torrents by the rules in `rules.yaml`."""

from infoant.rules.book import BUILT_IN, Rules, load_rules
from infoant.rules.model import CATEGORIES, LANGUAGES

__all__ = ["BUILT_IN", "CATEGORIES", "LANGUAGES", "Rules", "load_rules"]

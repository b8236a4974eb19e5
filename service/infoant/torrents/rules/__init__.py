"""Cleans and classifies torrents by the rules in `rules.yaml`."""

from infoant.torrents.rules.ruleset import BUILT_IN, Rules, load_rules

__all__ = ["BUILT_IN", "Rules", "load_rules"]

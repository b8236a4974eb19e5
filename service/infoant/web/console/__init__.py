"""The operator's console: pages rendered on the server, a module for each group of them."""

from infoant.web.console.application import console_app
from infoant.web.console.parts import Parts

__all__ = ["Parts", "console_app"]

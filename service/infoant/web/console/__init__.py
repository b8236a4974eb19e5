"""The operator's console: pages rendered on the server, a module for each group of them."""

from infoant.web.console.application import console_app
from infoant.web.console.context import ConsoleContext

__all__ = ["ConsoleContext", "console_app"]

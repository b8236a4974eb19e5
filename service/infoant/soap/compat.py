"""Lets spyne 2.14 import on Python 3.12 and later, and keeps it quiet."""

import logging
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_SIX = "spyne.util.six"


class _SixMoves(MetaPathFinder, Loader):
    """An import hook for spyne's copy of six, whose own hook lacks the required `find_spec`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith(f"{_SIX}.") and name in sys.modules[_SIX]._importer.known_modules:
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module: ModuleType = sys.modules[_SIX]._importer.load_module(spec.name)
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass


def make_spyne_importable() -> None:
    """Imports spyne, with the hook that it needs and with its logging turned off."""
    if sys.version_info >= (3, 12):
        sys.meta_path.append(_SixMoves())
    # spyne logs whole requests, passwords included. The endpoint logs what is safe to.
    spyne_log = logging.getLogger("spyne")
    spyne_log.addHandler(logging.NullHandler())
    spyne_log.propagate = False
    # For the modules that are compiled later, where the installer has not done it.
    warnings.filterwarnings("ignore", category=SyntaxWarning, module=r".*\bspyne\b")
    with warnings.catch_warnings(action="ignore"):
        import_module("spyne")

"""Leaves out the one requirement that no environment marker can. setup.cfg has all the rest."""

import platform
import sys

from setuptools import setup
from setuptools.config.setupcfg import read_configuration

requirements = read_configuration("setup.cfg")["options"]["install_requires"]
if sys.platform == "linux" and platform.libc_ver()[0] != "glibc":
    # neurelease has no source package, and no wheel for musl, the C library of Alpine.
    requirements = [each for each in requirements if not each.startswith("neurelease")]
setup(install_requires=requirements)

"""What setup.py asks pip to install."""

import platform
import runpy
import sys
from pathlib import Path

import pytest
import setuptools

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("libc", "has_model"), [("glibc", True), ("", False), ("musl", False)])
def test_the_release_model_is_required_only_where_it_has_a_wheel(monkeypatch, libc, has_model):
    required = []
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(platform, "libc_ver", lambda: (libc, ""))
    monkeypatch.setattr(
        setuptools, "setup", lambda install_requires: required.extend(install_requires)
    )
    runpy.run_path("setup.py")
    assert "spyne==2.14.0" in required
    assert any(each.startswith("neurelease") for each in required) == has_model

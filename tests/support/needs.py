"""What a test needs, and a developer's machine may lack."""

import os

import pytest


def lacking(what):
    """Skip the test, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

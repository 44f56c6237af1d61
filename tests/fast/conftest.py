"""Tests of analysis, reports and inputs. They need no torch and no model."""

import sys

import pytest


@pytest.fixture(autouse=True)
def _no_torch(request):
    yield
    if request.config.args == ["tests/fast"]:
        assert "torch" not in sys.modules

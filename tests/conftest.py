import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from tmaflow.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TMAFLOW_DATA")
    if not folder:
        pytest.skip("real recordings may not be shipped; set TMAFLOW_DATA to their folder")
    return Path(folder)


@pytest.fixture(scope="session")
def run():
    """Call the command line; the result has `stdout` and `stderr`."""

    def call(*arguments, status=0):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return call

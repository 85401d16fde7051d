import gc
import os
from pathlib import Path

# As the command does for itself, and before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)

import pytest  # noqa: E402
from click.testing import CliRunner  # noqa: E402
from compiling import share_compiling  # noqa: E402
from hypothesis import settings  # noqa: E402

from tmaflow.cli import main  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# Workers take a file at a time. Slow files go first, so that all workers end together; and while
# one compiles what `mine` needs, the next tests the readers, which need little of that.
FIRST = "views/test_report", "sources/", "views/", "live/", "cli/", "intent/", "docs/", "test_"


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        share_compiling(config.cache.mkdir("compiling"))


def pytest_collection_modifyitems(items):
    def turn(item):
        name = item.nodeid.removeprefix("tests/")
        return next((k for k, start in enumerate(FIRST) if name.startswith(start)), len(FIRST))

    items.sort(key=turn)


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


@pytest.fixture
def patient_client(monkeypatch):
    """Wait for a Dask cluster for as long as it may take to start on a busy machine."""
    monkeypatch.setattr("tmaflow.support.workers._CONNECT_S", 120)


@pytest.fixture
def rare_lessons(monkeypatch):
    """Learn from days of traffic every few hours, since a lesson costs the same however small."""
    monkeypatch.setattr("tmaflow.intent.learning._ROUND_S", 2 * 3600.0)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Leave the user's cache of fitted weights alone."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("OFFPOLICY_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"The public data is not in {folder}; set OFFPOLICY_DATA.")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def small_batches(monkeypatch):
    """Makes every file and lazy frame stream, in many batches and buckets."""
    monkeypatch.setattr("offpolicy.sources.stream.WHOLE_ROWS", 10)
    monkeypatch.setattr("offpolicy.sources.frames.BATCH_ROWS", 257)
    monkeypatch.setattr("offpolicy.sources.spool.BUCKET_ROWS", 500)


@pytest.fixture(params=["whole", "streamed"])
def either_way(request, monkeypatch):
    """Runs a test on files that are read whole, and again with even the shortest streamed."""
    if request.param == "streamed":
        request.getfixturevalue("small_batches")
        monkeypatch.setattr("offpolicy.sources.stream.WHOLE_ROWS", 0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import sys

    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")

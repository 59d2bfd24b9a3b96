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
    from offpolicy.sources import stream

    monkeypatch.setattr(stream, "WHOLE_ROWS", 10)
    monkeypatch.setattr(stream, "BATCH_ROWS", 257)
    monkeypatch.setattr("offpolicy.sources.spool.BUCKET_ROWS", 500)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import sys

    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")

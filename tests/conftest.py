import os
from pathlib import Path

import pytest

# Keep the Hub clients on loopback.
os.environ.update(HF_HUB_DISABLE_XET="1", HF_UPDATE_DOWNLOAD_COUNTS="0", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(HF_ENDPOINT="http://127.0.0.1:9")
# The test processes use every core already, and idle BLAS and OpenMP threads spin.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Return one worker more than the cores, since many tests wait for a server or for Snakemake."""
    return os.process_cpu_count() + 1


def pytest_collection_modifyitems(items):
    """Start the tests that run Snakemake first, so that no worker ends on a long module alone."""
    items.sort(key=lambda item: item.path.parent.name not in ("workflow", "remote"))


@pytest.fixture(scope="session")
def sample():
    """The directory with the real sample: `mirror/`, `user_exports/`, `judges/` and `sample.yaml`."""
    if not os.environ.get("VISVERIFY_SAMPLE"):
        pytest.skip("VISVERIFY_SAMPLE is not set")
    return Path(os.environ["VISVERIFY_SAMPLE"]).resolve()

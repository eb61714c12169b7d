import shutil

import pytest
from support.builds import build_dataset, write_export
from support.hub import hub  # noqa: F401


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    """The config of a small build from a generated export. The cache is shared, like a user's.

    Its 18 items are too few for the blind probe, so no audit spends a second importing scikit-learn.
    """
    directory = tmp_path_factory.mktemp("export")
    return write_export(directory / "shapes") | {"test_per_cell": 4, "cache": str(directory / "cache")}


@pytest.fixture(scope="session")
def reference(tmp_path_factory, config):
    """A working directory with a finished build of `config`. No test changes it."""
    directory = tmp_path_factory.mktemp("reference")
    build_dataset(directory, config)
    return directory


@pytest.fixture
def built(reference, tmp_path, monkeypatch):
    """The current directory, with a copy of the reference's results and none of Snakemake's metadata."""
    shutil.copytree(reference / "results", tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    return tmp_path

import pytest
from support.judge_dataset import write_dataset


@pytest.fixture
def rows(tmp_path):
    """The test rows of a dataset that is in `tmp_path`."""
    return write_dataset(tmp_path)

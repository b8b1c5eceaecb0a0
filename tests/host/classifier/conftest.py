import pytest
from weeks import clouds, lived


@pytest.fixture
def taught(tmp_path):
    """A folder that knows four classes."""
    lived(folder := tmp_path / "learner", [clouds(range(4), 150, 1)], clouds(range(4), 5, 2))
    return folder

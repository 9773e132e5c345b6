from pathlib import Path

import pytest

REFERENCE = Path(__file__).parents[1] / "../shared/reference"


@pytest.fixture(scope="session")
def reference():
    """Return the folder of results from R, NIST and an independent simulation."""
    if not REFERENCE.is_dir():
        pytest.skip("the reference results are not beside this checkout")
    return REFERENCE

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public demonstrations."""
    folder = os.environ.get("HGAIL_TEST_DATA")
    if not folder:
        pytest.skip("set HGAIL_TEST_DATA to the folder of public data sets to run this test")
    return Path(folder).resolve()

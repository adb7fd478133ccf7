import os
import signal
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


def pytest_configure(config):
    """Keep kernels and the record of trusted runs out of the user's home, and use one thread."""
    home = config.rootpath / ".pytest_cache" / "home"
    home.mkdir(parents=True, exist_ok=True)
    os.environ["HOME"] = str(home)
    os.environ.setdefault("HGAIL_CACHE", str(config.rootpath / ".pytest_cache" / "kernels"))
    from hgail.core.backend import use_threads

    use_threads(1)
    # A background job inherits an ignored Ctrl-C, which the tests of interruption need.
    signal.signal(signal.SIGINT, signal.default_int_handler)

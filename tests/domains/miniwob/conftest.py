import pytest

from hgail.domains.miniwob.browser import find_browser
from hgail.errors import InputError


@pytest.fixture(scope="session")
def package():
    pytest.importorskip("miniwob", reason='needs the extra: pip install ".[miniwob]"')


@pytest.fixture(scope="session")
def browser(package):
    try:
        return find_browser()
    except InputError as error:
        pytest.skip(str(error))

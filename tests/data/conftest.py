import h5py
import numpy as np
import pytest

from hgail.data.rows import with_paths


@pytest.fixture(scope="session")
def write_hdf5():
    def write(path, arrays, **attributes):
        with h5py.File(path, "w") as file:
            file.update(arrays)
            file.attrs.update(attributes)
        return path

    return write


@pytest.fixture(scope="session")
def assert_same():
    """Check that two trees have the same names, shapes, types and values."""

    def check(found, expected):
        assert type(found) is type(expected)
        found, expected = with_paths("", found), with_paths("", expected)
        assert found.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_array_equal(found[name], array, strict=True, err_msg=name)

    return check

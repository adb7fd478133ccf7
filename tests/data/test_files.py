import gzip

import pytest

from hgail.data.files import existing, read_text
from hgail.errors import InputError


def test_text_is_the_same_however_it_was_saved(tmp_path):
    (tmp_path / "a.txt").write_bytes("é\nb".encode())
    (tmp_path / "b.TXT.GZ").write_bytes(gzip.compress("\ufeffé\r\nb".encode()))
    assert read_text(tmp_path / "a.txt") == read_text(tmp_path / "b.TXT.GZ") == "é\nb"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wide.txt", "é".encode("utf-16"), "is not UTF-8"),
        ("cut.gz", gzip.compress(b"a" * 99)[:-9], "ended before"),
        ("long.gz", gzip.compress(b"a" * (2**20 + 1)), "over 1 MiB"),
    ],
    ids=range(3),
)
def test_a_fault_names_its_file(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_text(tmp_path / name, 2**20)


def test_a_missing_path_says_what_is_wanted(tmp_path):
    with pytest.raises(InputError, match=r"absent does not exist\. Give a map\."):
        existing(tmp_path / "absent", "a map")

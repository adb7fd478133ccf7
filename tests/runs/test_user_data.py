import json
from pathlib import Path

import pytest

import hgail
from hgail.runs import user_data
from hgail.runs.user_data import changed_data, data_hashes
from tests.runs.tiny_runs import TINY

READER = """
import gymnasium, pathlib

def make(data):
    return gymnasium.make("Pendulum-v1", g=float(pathlib.Path(data).read_text()))
"""


@pytest.fixture(autouse=True)
def scenes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scenes/deep").mkdir(parents=True)
    Path("scenes/deep/a.csv").write_text("1")
    Path("gravity.txt").write_text("9")


def test_only_texts_that_name_something_count_however_deep_they_lie():
    others = ["train", "", ".", "/", "x" * 5000, "\0", "~nobody-at-all", 3, None]
    wrapper = "module:Wrapper" + json.dumps({"table": "gravity.txt"})
    values = {"env_kwargs": {"a": {"b": ["scenes", *others]}}, "env_wrapper": [wrapper]}
    assert list(data_hashes(values)) == ["gravity.txt", "scenes"]


@pytest.mark.parametrize(
    ("file", "text", "changes"),
    [
        ("deep/a.csv", "1", False),
        (".hidden", "2", False),
        ("deep/a.csv", "2", True),
        ("b", "", True),
    ],
)
def test_a_folder_counts_by_the_names_and_content_of_its_files(file, text, changes):
    variant = {"meta_data": data_hashes({"env_kwargs": {"data": "scenes"}})}
    Path("scenes", file).write_text(text)
    assert changed_data([variant, {}]) == ["scenes"] * changes


def test_a_file_too_large_to_read_counts_by_its_size(monkeypatch):
    monkeypatch.setattr(user_data, "_MOST_BYTES", 0)
    variant = {"meta_data": data_hashes({"env_kwargs": {"data": "gravity.txt"}})}
    for text, changed in (("8", []), ("10", ["gravity.txt"])):
        Path("gravity.txt").write_text(text)
        assert changed_data([variant]) == changed


def test_a_resume_and_a_sweep_say_when_the_data_has_changed(recwarn):
    Path("reader.py").write_text(READER)
    options = TINY | {"env": "reader.py:make", "env_kwargs": {"data": "gravity.txt"}, "n_itr": 0}
    options |= {"exp_name": "sweep", "trial_index": 0, "threads": 1, "quiet": True}
    hgail.sweep(**options)
    hgail.resume("runs/sweep/seed=0")
    assert not recwarn
    Path("gravity.txt").write_text("3")
    with pytest.warns(UserWarning, match=r"gravity\.txt has changed since runs/sweep/seed=0"):
        hgail.resume("runs/sweep/seed=0")
    with pytest.warns(UserWarning) as said:
        hgail.sweep(**options)
    assert "gravity.txt has changed since trials in runs/sweep" in str(said[0].message)

"""Results that would look better than they are come with a warning."""

import warnings

import pytest

import hgail
from hgail.domains.driving.environment import driving


def test_evaluating_on_the_training_data_warns(platoon_file):
    env = hgail.make_env("hgail/Driving-v0", {"data": platoon_file, "steps": 10})
    with pytest.warns(UserWarning, match="on its training data"):
        env.for_evaluation()
    with warnings.catch_warnings(action="error", category=UserWarning):
        env.for_evaluation({"data": platoon_file})


def test_interpolating_sparse_records_warns(platoon, tmp_path):
    platoon[platoon.Frame_ID % 5 == 0].to_csv(tmp_path / "sparse.csv", index=False)
    with pytest.warns(UserWarning, match=r"0\.5 s apart"):
        driving(tmp_path / "sparse.csv", steps=10)

import pandas as pd
import pytest

from hgail.suite.sweep.request import sweep_of_arguments
from hgail.suite.sweep.summary import summarize
from hgail.suite.sweep.trials import Trial
from tests.suite.made_up_runs import write_run


@pytest.mark.parametrize("sign", [1, -1])
def test_settings_with_a_failed_trial_rank_last(tmp_path, sign):
    grid = {"discount": [0.1, 0.2, 0.3, 0.4]}
    sweep = sweep_of_arguments(None, {"exp_dir": str(tmp_path), "grid": grid, "minimize": sign < 0})
    runs = [
        ("crashed", 0.1, 0, 9, "failed"),
        ("survivor", 0.1, 1, 9, "finished"),
        ("poor", 0.2, 0, 1, "finished"),
        ("good", 0.3, 0, 2, "finished"),
        ("unverified", 0.4, 0, 8, "finished"),
    ]
    folders = [
        write_run(sweep.folder / name, [sign * score], state, discount=discount, seed=seed)
        for name, discount, seed, score, state in runs
    ]
    table = summarize(sweep, [Trial(folder, {}, {}) for folder in folders], ["unverified"])
    assert pd.read_csv(sweep.folder / "summary.csv").discount.tolist() == [0.3, 0.2, 0.1, 0.4]
    assert "rank last" in table

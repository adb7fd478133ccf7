"""A run remembers its columns, and reads later tables by name."""

import numpy as np
import pandas as pd
import pytest

import hgail


def test_segment_matches_a_tables_columns_by_name(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(24, 3)), columns=["obs_x", "obs_y", "action_0"])
    table.insert(0, "episode", np.arange(24) // 12)
    files = {
        "own": table,
        "swapped": table[["episode", "obs_y", "obs_x", "action_0"]],
        "renamed": table.rename(columns={"obs_y": "obs_z"}),
    }
    for name, content in files.items():
        content.to_csv(tmp_path / f"{name}.csv", index=False)
    quick = {"n_itr": 0, "bc_epochs": 1, "skill_starts": 1, "quiet": True, "exp_dir": tmp_path}
    run = hgail.train(expert_filepath=tmp_path / "own.csv", **quick)

    read = hgail.segment(run, tmp_path / "swapped.csv").demonstrations
    np.testing.assert_allclose(read.observations, table[["obs_x", "obs_y"]], atol=1e-6)
    with pytest.raises(hgail.InputError, match="obs_z"):
        hgail.segment(run, tmp_path / "renamed.csv")

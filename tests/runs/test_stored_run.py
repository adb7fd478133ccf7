import json
import shutil

import numpy as np
import pytest

import hgail
from hgail.runs.folder import FORMAT_VERSION
from tests.runs.make_stored_run import STORED, actions_of
from tests.runs.tiny_runs import numbers


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_run_of_each_format_still_loads_acts_and_resumes(tmp_path, version):
    run = shutil.copytree(STORED / f"format_{version}", tmp_path / "run")
    recorded, before = json.loads((run / "actions.json").read_text()), numbers(run)
    np.testing.assert_allclose(actions_of(run), recorded, atol=1e-5)

    after = numbers(hgail.resume(run, len(before) + 3, quiet=True))
    assert after.Iteration.tolist() == list(range(len(before) + 3))
    np.testing.assert_array_equal(after[before.columns][: len(before)], before)
    assert after.MeanKL[len(before) :].max() > 0 and not after.NotFinite.any()
    assert not np.allclose(actions_of(run), recorded, atol=1e-5)

"""The long stages of the warm start are bounded, and show where they are."""

import numpy as np
import pytest

import hgail
from hgail.algos import bc
from hgail.runs import display
from hgail.runs.checkpoints import Checkpoints
from hgail.skills import discovery, mixture
from hgail.skills.features import Targets
from tests.runs.tiny_runs import TINY, pendulum_demonstrations


def train(folder, **options):
    settings = TINY | {"n_itr": 0, "bc_epochs": 80} | options
    return hgail.train(demonstrations=pendulum_demonstrations(), exp_dir=folder, **settings)


def test_discovery_and_each_level_show_their_progress(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(display, "_SECONDS_BETWEEN_LINES", 0)
    train(tmp_path, method="hgail", scheduler_k=3, skill_starts=1)
    shown = capsys.readouterr().err
    for line in ("start 1/1", "level 0, step 4/30", "level 1, step 15/15", "episodes, step 30/30"):
        assert line in shown


def test_the_pauses_for_progress_change_no_weight(tmp_path, monkeypatch):
    states = []
    for seconds in (1e-9, 1e9):
        monkeypatch.setattr(bc, "_SECONDS_BETWEEN_REPORTS", seconds)
        states.append(Checkpoints(train(tmp_path, method="bc").path).read()["levels"])
    np.testing.assert_equal(*states)


@pytest.mark.parametrize(("columns", "wanted"), [(1284, (32, 256)), (50, (50, 1280))])
def test_the_search_is_kept_small_for_graphs(monkeypatch, columns, wanted):
    def stop(rng, n_features, floors, n_logits, n_skills):
        raise StopIteration((n_features, n_logits))

    monkeypatch.setattr(mixture, "init_mixture", stop)
    rng, starts = np.random.default_rng(0), np.arange(100) % 10 == 0
    features, nothing = rng.random((100, columns), np.float32), np.zeros((100, 0), np.float32)
    targets = Targets(nothing, nothing[0], rng.integers(64, size=(100, 20)), 64)
    with pytest.raises(StopIteration) as stopped:
        discovery.discover(features, targets, starts, 4, True, 1, rng)
    assert stopped.value.value == wanted

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hgail
from hgail.domains.milp.environment import MILP
from hgail.domains.milp.neighbourhoods import KINDS
from hgail.domains.milp.policies import GraphNetwork, KindChooser
from hgail.policies.context import Context

CONFIGS = Path(__file__).parents[3] / "experiments" / "configs"
SMALL = {"rows": 18, "columns": 40, "density": 0.15, "k": 6, "moves": 4, "n_instances": 30}


def train(folder, config, **options):
    flags = hgail.parse_args([f"@{CONFIGS / config}.args"])
    kwargs = flags.env_kwargs | SMALL
    return hgail.train(flags, exp_dir=folder, env_kwargs=kwargs, quiet=True, **options)


def gap(run, **kwargs):
    return hgail.evaluate(run, 20, env_kwargs=kwargs)["primal_gap"]


def test_the_mlp_learns_its_teacher_and_runs_on_larger_programs(tmp_path):
    run = train(tmp_path, "milp_mlp", bc_epochs=8)
    larger = {"rows": 40, "columns": 80, "density": 0.07, "k": 12}
    assert gap(run, **larger) < gap(run, **larger, follow="random") / 2


def test_the_graph_network_learns_and_keeps_to_the_kind_chosen_above(tmp_path):
    home = GraphNetwork.__module__  # One round and one learning level take less compiling.
    light = {"policy": [home + ':GraphNetwork{"rounds": 1}', home + ":KindChooser"]}
    light |= {"baseline": "linear", "end_itr": [9, 0], "batch_size": 128}
    run = train(tmp_path, "milp_kinds", n_itr=8, **light)
    hgail.resume(run, n_itr=9)
    gaps = pd.read_csv(f"{run}/progress.csv")["primal_gap"]
    assert len(gaps) == 9 and gaps.iloc[-1] < 0.7 * gaps.iloc[0]
    agent, seen = hgail.load(run), MILP(**SMALL, kinds=True).reset(seed=0)[0]
    for kind in range(len(KINDS)):
        action, _ = agent.predict(seen, latent=kind, deterministic=False)
        assert seen["kinds"][action, kind].all()


def test_two_levels_need_the_kinds():
    with pytest.raises(hgail.InputError, match='"kinds": true'):
        KindChooser(hgail.make_env("hgail/MILP-v0").env_spec)


def test_a_batch_that_cannot_fit_is_refused():
    policy = GraphNetwork(hgail.make_env("hgail/MILP-v0").env_spec)
    huge = {"graph": {"edges": {"present": np.broadcast_to(1, (1024, 64, 2**20))}}}
    with pytest.raises(hgail.InputError, match=r"65,536 graphs.*Lower --batch_size"):
        policy.replay(None, Context(huge, None))

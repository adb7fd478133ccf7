from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgail.errors import InputError
from hgail.suite.folders import RunRecord
from hgail.suite.groups import caveats, group_runs
from hgail.suite.settings import settings_of
from tests.suite.made_up_runs import variant


def run(state="finished", **options):
    own = variant(**options)
    given = frozenset(own["given"])
    return RunRecord(Path("run"), own, settings_of(own), given, state, "", pd.DataFrame(), ())


def labels(*runs, **how):
    return [group.label() for group in group_runs(runs, **how)]


def demonstrations(path, content):
    return {"expert_filepath": [path], "defaults": {"demonstrations_hash": content * 64}}


def test_seeds_and_bookkeeping_do_not_split_a_group():
    other = run(seed=1, name="b", threads=4, quiet=True, meta_packages={"a": 1}, expert_return=3)
    assert labels(run(), other, run(seed=2, keep_checkpoints=9)) == [""]


def test_seeds_stay_together_whatever_interval_their_warm_starts_chose():
    chosen = [run(seed=k, defaults={"scheduler_k": [k]}) for k in (1, 10)]
    assert labels(*chosen) == [""]
    assert labels(*chosen, run(scheduler_k=[10])) == ["scheduler_k=10", "scheduler_k=auto"]
    assert labels(run(method="hrl", defaults={"scheduler_k": [10]}), by=["scheduler_k"]) == [
        "scheduler_k=10"
    ]


def test_seeds_that_each_start_from_their_own_run_can_be_pooled():
    runs = [run(init_from=f"/{name}", defaults={"init_hash": name}) for name in "ab"]
    assert labels(*runs) == ["init_from=a", "init_from=b"]
    assert labels(*runs, ignore=["init_from"]) == [""]


def test_labels_name_only_what_differs_in_natural_order():
    runs = [run(n_itr=5, trpo_step_size=[0.01, 0.01], latent_dim=[k, k]) for k in (10, 2)]
    assert labels(*runs) == ["latent_dim=2", "latent_dim=10"]


def test_defaults_that_follow_from_the_method_are_left_out():
    assert labels(
        run(method="trpo", defaults={"bc_epochs": 0, "latent_dim": []}, discount=[0.9]),
        run(defaults={"bc_epochs": 5, "latent_dim": [4]}, discount=[0.9, 0.9]),
        run(defaults={"bc_epochs": 5}, latent_dim=[8], discount=[0.9, 0.9]),
    ) == ["method=hgail, latent_dim=4", "method=hgail, latent_dim=8", "method=trpo"]


def test_a_default_is_named_when_nothing_else_differs():
    runs = [run(defaults={"n_envs": n}) for n in (8, 16)]
    assert labels(*runs) == ["n_envs=8", "n_envs=16"]


def test_values_that_would_look_alike_are_written_in_full():
    assert labels(run(sizes=[64]), run(sizes=[64, 64])) == ["sizes=[64]", "sizes=[64, 64]"]
    assert labels(run(step=0.100001), run(step=0.100002)) == ["step=0.100001", "step=0.100002"]


def test_nested_arguments_are_named_one_by_one():
    runs = [run(env_kwargs={"g": g, "mass": 1}) for g in (5, 9.81)]
    assert labels(*runs) == ["env_kwargs.g=5", "env_kwargs.g=9.81"]


def test_demonstrations_are_the_same_if_their_content_is():
    first = run(**demonstrations("/a/x.npz", "a"))
    assert labels(first, run(**demonstrations("/b/y.npz", "a"))) == [""]
    assert labels(first, run(**demonstrations("/b/y.npz", "b"))) == [
        "expert_filepath=x.npz",
        "expert_filepath=y.npz",
    ]
    assert labels(first, run(**demonstrations("/a/x.npz", "b"))) == [
        "demonstrations_hash=aaaaaaaa",
        "demonstrations_hash=bbbbbbbb",
    ]
    assert labels(first, run(method="trpo", defaults={"expert_filepath": []})) == [
        "method=hgail",
        "method=trpo",
    ]


def test_flags_can_be_ignored_or_made_to_split():
    runs = run(seed=0, n_itr=5), run(seed=1, n_itr=9)
    assert labels(*runs, ignore=["n_itr"]) == [""]
    assert labels(*runs, ignore=["n_itr"], by=["seed"]) == ["seed=0", "seed=1"]
    with pytest.raises(InputError, match="Did you mean n_itr"):
        labels(*runs, ignore=["n_iter"])


def test_unfinished_and_repeated_seeds_are_reported():
    unfinished, repeated = caveats(group_runs([run(seed=3), run("failed", seed=3)]))
    assert unfinished == "all runs: 1/2 seeds finished; run: failed"
    assert "more than one run has seed 3" in repeated


VALUES = st.sampled_from([None, "none", 1, "1", [1], [1, 1], [1, 2], 0.100001, 0.100002, []])
OPTIONS = st.dictionaries(st.sampled_from(["method", "a", "b"]), VALUES)


@given(st.lists(st.tuples(OPTIONS, OPTIONS), min_size=1, max_size=8))
def test_groups_hold_equal_settings_and_never_share_a_label(options):
    runs = [run(defaults=defaults, **typed) for defaults, typed in options]
    groups = group_runs(runs)
    assert len({group.label() for group in groups}) == len(groups)
    assert len(groups) == len({frozenset(each.settings.items()) for each in runs})
    assert all(each.settings == group.settings for group in groups for each in group.runs)


def test_a_source_file_is_named_without_its_folder_unless_only_that_differs():
    sources = ["critic"], ['/my work/a.py:A{"f": "/x/y"}', "/b/c.py:C"]
    assert labels(*(run(reward_source=source) for source in sources)) == [
        'reward_source=a.py:A{"f": "/x/y"} c.py:C',
        "reward_source=critic",
    ]
    assert labels(run(algo="/a/f.py:A"), run(algo="/b/f.py:A"))[0] == "algo=/a/f.py:A"

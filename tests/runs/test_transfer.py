"""What `--init_from` takes. The runs have no iterations, so every weight shows where it is from."""

import numpy as np
import pytest

import hgail
from hgail.errors import InputError
from hgail.hierarchy.state import weights_of
from hgail.runs.checkpoints import Checkpoints
from tests.runs.tiny_runs import TINY, pendulum_demonstrations

OBSERVATIONS = np.random.default_rng(0).uniform(-1, 1, (64, 3)).astype("f")
PLACE = {name: TINY[name] for name in ("env", "max_path_length")}


@pytest.fixture
def make(tmp_path):
    def make(source=None, **options):
        if options.get("method") in ("gail", "infogail", "hgail"):
            options |= {"demonstrations": pendulum_demonstrations(), "bc_epochs": 0}
        origin = {"init_from": str(source.path), "seed": 1} if source else {"policy_hidden": [8]}
        return hgail.train(**PLACE | origin | options, n_itr=0, quiet=True, exp_dir=str(tmp_path))

    return make


def weights(run):
    return weights_of(Checkpoints(run.path).read())


def loaded(run, source):
    """For each level, whether its last layer is the source's."""
    own, theirs = ([str(p["head"]) for p in weights(x)["policies"]] for x in (run, source))
    return [head in theirs for head in own]


def acting(run, **held):
    return hgail.load(run).predict(OBSERVATIONS, deterministic=True, **held)[0]


@pytest.mark.parametrize(
    ("method", "follows", "levels"),
    [("trpo", "trpo", [True]), ("gail", "trpo", [True]), ("infogail", "hrl", [True, False])],
)
def test_the_default_method_fits_the_source(make, method, follows, levels):
    source = make(method=method)
    run = make(source)
    assert (run.options.method, loaded(run, source)) == (follows, levels)
    np.testing.assert_equal(weights(run)["normalizer"], weights(source)["normalizer"])


def test_the_shape_of_policies_is_inherited(make):
    shape = {"scheduler_k": [3, 9], "latent_dim": [5, 2, 2], "memory_size": [0, 4, 0]}
    source = make(method="hrl", **shape)
    run = make(source)
    assert {name: getattr(run.options, name) for name in shape} == shape
    np.testing.assert_equal(weights(run), weights(source))


@pytest.mark.parametrize(
    ("before", "after"),
    [("trpo", "hrl"), ("hrl", "hgail"), ("hgail", "hrl"), ("infogail", "trpo")],
)
def test_an_agent_acts_as_it_did_when_it_gains_a_latent_or_loses_a_style(make, before, after):
    source = make(method=before)
    np.testing.assert_allclose(acting(make(source, method=after)), acting(source), atol=1e-6)


@pytest.mark.parametrize(
    ("before", "after", "levels"),
    [([10], [10, 50], [True, True, False]), ([10, 50], [10], [True, False])],
)
def test_skills_carry_over_to_another_depth(make, before, after, levels):
    source = make(method="hrl", scheduler_k=before)
    assert loaded(make(source, scheduler_k=after), source) == levels


@pytest.mark.parametrize(
    ("options", "levels"),
    [
        ({"freeze_levels": [0]}, [True, True]),
        ({"env_kwargs": {"g": 5.0}}, [True, True]),
        ({"env_kwargs": {"g": 5.0}, "freeze_levels": [0]}, [True, False]),
        ({"env_kwargs": {"g": 5.0}, "freeze_levels": [0], "init_levels": [0, 1]}, [True, True]),
        ({"env_kwargs": {"g": 5.0}, "freeze_levels": [0], "method": "hgail"}, [True, True]),
        ({"init_levels": [0]}, [True, False]),
    ],
)
def test_the_manager_starts_anew_only_for_frozen_skills_on_a_new_task(make, options, levels):
    source = make(method="hrl")
    assert loaded(make(source, **options), source) == levels


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"latent_dim": 3}, "Level 0 .* another latent"),
        ({"latent_type": "gaussian"}, "Level 0 .* another latent"),
        ({"policy_hidden": [9]}, "Level 0 .* another latent or network"),
        ({"method": "trpo"}, "Level 0 .* another latent"),
        ({"scheduler_k": [10, 50], "freeze_levels": [2]}, "Level 2 .* is missing"),
        ({"init_levels": [1]}, "among them 0"),
        ({"checkpoint": "7"}, "no checkpoint 7"),
        ({"env": "MountainCarContinuous-v0"}, "MountainCarContinuous"),
    ],
)
def test_what_does_not_fit_is_refused_before_a_run_is_made(make, tmp_path, options, message):
    source = make(method="hrl")
    with pytest.raises(InputError, match=message):
        make(source, **options)
    assert list(tmp_path.iterdir()) == [source.path]


def test_spaces_that_were_guessed_are_named_as_the_cause_of_a_misfit(tmp_path):
    demos = hgail.Demonstrations(OBSERVATIONS[:, :2], np.arange(64) % 2, np.arange(64) == 0)
    common = {"demonstrations": demos, "method": "gail", "bc_epochs": 1, "n_itr": 0}
    common |= {"exp_dir": str(tmp_path), "quiet": True}
    guessed = hgail.train(**common)
    with pytest.raises(InputError, match="Train it again with --env"):
        hgail.evaluate(guessed, env="MountainCar-v0")
    with pytest.raises(InputError, match="Train it again with --env"):
        hgail.train(**common, env="MountainCar-v0", init_from=str(guessed))
    known = hgail.train(**common, env="MountainCar-v0")
    with pytest.raises(InputError, match="Give --env"):
        hgail.train(**common, init_from=str(known))

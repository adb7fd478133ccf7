import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from hgail.data.demonstrations import Demonstrations
from hgail.data.space_fit import fit_to_spec, infer_spec
from hgail.data.spaces import as_arrays
from hgail.data.spec import EnvSpec
from hgail.errors import InputError

IMAGE = Box(0, 255, (2, 2), np.uint8)


def box(*shape):
    return Box(-1, 1, shape)


def two_steps(values, **settings):
    return Demonstrations(values, values, [1, 0], source="demos.npz", **settings)


@pytest.mark.parametrize(
    ("values", "space", "expected"),
    [
        ([[1.0], [2.0]], Discrete(2, start=1), [1, 2]),
        ([5, -5], box(1), [[5], [-5]]),
        ([[True, False]] * 2, MultiBinary(2), [[1, 0]] * 2),
        ([[-1, 2]] * 2, MultiDiscrete([2, 3], start=[-1, 0]), [[-1, 2]] * 2),
        (np.full((2, 2, 2, 1), 255.0), IMAGE, np.full((2, 2, 2), 255)),
        ({"a": [1, 0], "unused": [3, 4]}, Dict(a=Discrete(2)), {"a": [1, 0]}),
        ({"arm": {"x": [1, 0]}}, Dict({"arm/x": Discrete(2)}), {"arm/x": [1, 0]}),
        ({"only": [[1, 2]] * 2}, box(2), [[1, 2]] * 2),
        ([[1, 5, 6]] * 2, Tuple([Discrete(2), box(2)]), ([1, 1], [[5, 6]] * 2)),
    ],
)
def test_values_take_the_form_of_the_space(values, space, expected, assert_same):
    fitted = fit_to_spec(two_steps(values), EnvSpec(space, space))
    assert_same(fitted.observations, as_arrays(space, expected))
    assert_same(fitted.actions, as_arrays(space, expected))


@pytest.mark.parametrize(
    ("values", "space", "message"),
    [
        (np.ones((2, 11)), box(17), "demos.npz has 11 observation columns, but Walker has 17"),
        (np.ones((2, 2, 3)), box(3, 2), r"shape \(2, 3\)"),
        ([0, 2], Discrete(2), "observation 2 at row 1"),
        ([0, 1], Discrete(2, start=1), "observation 0 at row 0"),
        ([0.5, 1], Discrete(2), "0.5"),
        (np.full((2, 2, 2), 0.5), IMAGE, "whole numbers"),
        ({"a": [1, 0]}, Dict(a=box(1), b=box(1)), "needs b"),
        ({"a": [1, 0], "b": [1, 0]}, box(2), "--obs_keys"),
        (np.ones((2, 2)), Dict(a=box(1), b=box(1)), "2 observation columns"),
    ],
)
def test_a_misfit_says_what_was_found_and_expected(values, space, message):
    with pytest.raises(InputError, match=message):
        fit_to_spec(two_steps(values), EnvSpec(space, space), env_name="Walker")


def test_named_observations_are_joined_in_the_order_given():
    named = {"a": [[1, 2]], "b": [3]}
    demos = Demonstrations(named, None, [1], final_observations=named, obs_keys=("b", "a"))
    fitted = fit_to_spec(demos, EnvSpec(box(3), box(1)))
    assert fitted.observations.tolist() == fitted.final_observations.tolist() == [[3, 1, 2]]


def ended(lengths, flags, horizon, endings="auto"):
    episodes = (
        {"observations": np.zeros(n), "terminal": flag}
        for n, flag in zip(lengths, flags, strict=True)
    )
    demos = Demonstrations.from_episodes(episodes)
    fitted = fit_to_spec(demos, EnvSpec(box(1), box(1), horizon), endings)
    return fitted.terminals[fitted.last_steps].tolist()


def test_a_flag_at_or_past_the_time_limit_is_not_believed():
    assert ended([4, 5, 6], [True] * 3, horizon=5) == [True, False, False]


def test_a_short_episode_ended_unless_its_flag_denies_it():
    assert ended([4, 5], [None, None], horizon=5) == [True, False]
    assert ended([4, 4], [False, None], horizon=5) == [False, True]


def test_with_no_horizon_a_recurring_longest_length_is_the_limit():
    assert ended([3, 5, 5], [None] * 3, horizon=None) == [True, False, False]
    assert ended([3, 4, 5], [None] * 3, horizon=None) == [True, True, True]
    assert ended([5, 5], [True, False], horizon=None) == [True, False]


def test_the_user_overrides_the_endings():
    assert ended([4, 5], [False, False], 5, "terminal") == [True, True]
    assert ended([4, 5], [True, True], 5, "truncated") == [False, False]


def test_spaces_are_inferred_and_fit():
    observations = {"cell": [[1, 3], [2, 3]], "image": np.zeros((2, 2, 2), np.uint8), "id": [0, 4]}
    demos = Demonstrations(observations, ([[-1], [1]], [0.5, 1.0], [[0, 1], [2, 0]]), [1, 0])
    spec = infer_spec(demos)
    cell, amount = (Box(-np.inf, np.inf, (n,)) for n in (2, 1))
    assert spec.observation_space == Dict({"cell": cell, "image": IMAGE, "id": Discrete(5)})
    assert spec.action_space == Tuple([Discrete(3, start=-1), amount, MultiDiscrete([3, 2])])
    assert fit_to_spec(demos, spec).actions[0].tolist() == [-1, 1]

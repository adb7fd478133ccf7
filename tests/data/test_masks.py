import numpy as np
import pytest
from gymnasium import spaces

import hgail
from hgail.data.masks import choices_of, dead_end, made_legal
from hgail.data.space_fit import fit_to_spec

NUMBER = spaces.Box(-1, 1, (1,))
NUMBERS = spaces.Sequence(NUMBER)


def masked(mask_space, action_space, key="x"):
    return hgail.EnvSpec(spaces.Dict({key: NUMBER, "action_mask": mask_space}), action_space)


def test_each_of_several_choices_needs_a_legal_value():
    choices = choices_of(masked(spaces.MultiBinary(5), spaces.MultiDiscrete([2, 3], start=[1, 0])))
    fine, stuck = ({"action_mask": np.array([mask])} for mask in ([0, 1, 0, 0, 1], [1, 1, 0, 0, 0]))
    assert dead_end(choices, fine) is None
    assert "no legal action" in dead_end(choices, stuck)
    assert made_legal(choices, fine, np.array([[1, 0]])).tolist() == [[2, 2]]


@pytest.mark.parametrize(("count", "reason"), [(0, "no candidates"), (4, "more candidates")])
def test_a_pointer_needs_from_one_to_n_candidates(count, reason):
    choices = choices_of(hgail.EnvSpec(NUMBERS, hgail.Pointer(3)))
    assert reason in dead_end(choices, hgail.padded(NUMBERS, [[[0.0]] * count]))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (masked(spaces.MultiBinary(3), spaces.Discrete(4)), "needs 4 entries"),
        (masked(spaces.MultiBinary(2), spaces.Tuple([spaces.Discrete(2)])), "Nest it"),
        (hgail.EnvSpec(spaces.Dict(a=NUMBERS, b=NUMBERS), hgail.Pointer(3)), "'a', 'b'"),
        (hgail.EnvSpec(NUMBER, hgail.Pointer(3)), "has none"),
        (hgail.EnvSpec(NUMBER, spaces.Text(3)), "hgail.Pointer"),
    ],
)
def test_spaces_that_do_not_meet_are_refused(spec, message):
    with pytest.raises(hgail.InputError, match=message):
        choices_of(spec)


def test_a_demonstrated_action_must_be_legal():
    observations = {"x": np.zeros((3, 1)), "action_mask": [[1, 1], [1, 0], [1, 0]]}
    demos = hgail.Demonstrations(observations, [1, 0, 1], [1, 0, 0])
    with pytest.raises(hgail.InputError, match="first in row 2"):
        fit_to_spec(demos, masked(spaces.MultiBinary(2), spaces.Discrete(2)))


def test_demonstrations_without_masks_allow_everything():
    demos = hgail.Demonstrations(np.zeros((2, 1)), [1, 0], [1, 0])
    fitted = fit_to_spec(
        demos, masked(spaces.MultiBinary(2), spaces.Discrete(2), "env_observation")
    )
    assert fitted.observations["action_mask"].tolist() == [[1, 1], [1, 1]]

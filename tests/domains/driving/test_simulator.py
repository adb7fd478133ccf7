from dataclasses import replace

import numpy as np
import pytest

from hgail.core import random
from hgail.core.program import to_numpy
from hgail.domains.driving.baselines import fit_idm
from hgail.domains.driving.environment import driving
from hgail.domains.driving.features import FEATURES
from hgail.domains.driving.idm import IDM
from hgail.domains.driving.metrics import summarize
from hgail.envs.adapter import advance, begin
from hgail.errors import InputError

KEY = random.make_key(0)
# In the platoon, frame 10 is the first that can be driven. Its rows, by car:
FRONT, MIDDLE, LAST, BESIDE = 9, 38, 99, 160


@pytest.fixture(scope="module")
def alone(platoon_file):
    """Every environment drives the platoon's middle car on its own."""
    return replace(driving(platoon_file, agents=4), starts=np.array([MIDDLE]), agents=np.int32(1))


@pytest.fixture(scope="module")
def together(alone):
    """The environments drive the middle car, the one beside it, the front one and the last."""
    return replace(alone, agents=np.int32(4))


def drive(env, actions, steps):
    """The outcomes and the named features after each step, under 4 constant actions."""
    state, history = begin(env, KEY, 4)[0], []
    for _ in range(steps):
        outcome, seen = to_numpy(advance(env, state, np.float32(actions), KEY))
        state = outcome.state
        history.append((outcome, dict(zip(FEATURES, seen.T, strict=True))))
    return history


def test_features_by_hand(alone):
    seen = dict(zip(FEATURES, to_numpy(begin(alone, KEY, 4)[1])[0], strict=True))
    expected = {
        "speed": 10,
        "lane_offset": 0,
        "left_edge": 1.8288,
        "right_edge": 5.4864,
        "leader_range": 15,
        "leader_closeness": 10 / 25,
        "follower_closeness": 10 / 25,
        "second_leader_closeness": 10 / 110,
        "right_ahead_closeness": 10 / 12,  # It was 5 m further on, and has gained 2 m.
        "right_ahead_range_rate": 2,
        "left_ahead_range_rate": 0,
    }
    assert {name: seen[name] for name in expected} == pytest.approx(expected, abs=5e-3)


def test_a_vehicle_that_does_as_recorded_sees_what_the_demonstrations_hold(alone):
    shown = alone.demonstrations()
    _, seen = drive(alone, np.zeros((4, 2)), 30)[-1]
    row = shown.first_steps[0] + 9 + 30 - 4
    assert [x[0] for x in seen.values()] == pytest.approx(shown.observations[row], abs=0.01)


def test_chosen_features_are_the_same_columns_in_demonstrations_and_in_play(alone, platoon_file):
    names = ["leader_range", "speed"]
    env = replace(driving(platoon_file, features=names), starts=alone.starts)
    columns = alone.demonstrations().observations[:, [FEATURES.index(name) for name in names]]
    assert env.demonstrations().observations == pytest.approx(columns, abs=1e-4)
    assert env.spec.observation_space.shape == (2,)
    assert to_numpy(begin(env, KEY, 1)[1])[0] == pytest.approx([15, 10], abs=5e-3)


def test_the_future_changes_the_actions_but_no_observation(alone, platoon, tmp_path):
    late = np.maximum(platoon.Frame_ID - 125, 0)
    slowing = platoon.assign(Local_Y=platoon.Local_Y - 0.02 * late**2)
    slowing.to_csv(tmp_path / "a.csv", index=False)
    steady, braking = alone.demonstrations(), driving(tmp_path / "a.csv").demonstrations()
    until_then = steady.steps <= 25 - 5
    assert steady.observations[until_then] == pytest.approx(
        braking.observations[until_then], abs=1e-3
    )
    assert (braking.actions[steady.steps == 20, 0] < -0.3).all()


def test_penalties_and_errors_by_hand(alone):
    history = drive(alone, [(0, 0), (-3.5, 0), (0, 0.15), (-2, 0)], 50)
    rewards = np.array([outcome.reward for outcome, _ in history])
    assert not rewards[:, 0].any() and rewards[0].tolist() == [0, -0.5, 0, 0]
    # The first t steps of braking at 2 m/s² lose 0.01 t (t + 1) m, and the follower is 15 m back.
    assert np.flatnonzero(rewards[:, 3])[0] + 1 == 39
    # Turning drifts 0.0075 t (t + 1) m to the left, and 2.83 m is off the road.
    assert np.flatnonzero(rewards[:, 2])[0] + 1 == 19
    info = {k: np.fmax.reduce([o.info[k] for o, _ in history]) for k in history[0][0].info}
    scores = summarize({name: values[[0, 3]] for name, values in info.items()})
    assert scores["position_rmse_2s"] == pytest.approx(4.2 / 2**0.5, abs=0.01)
    assert scores["speed_rmse_2s"] == pytest.approx(4 / 2**0.5, abs=0.01)
    assert scores["constant_velocity_position_rmse_5s"] < 0.01
    assert [scores[f"{x}_rate"] for x in ("collision", "offroad", "human_collision")] == [0.5, 0, 0]
    assert [outcome.truncated[0] for outcome, _ in history] == [False] * 49 + [True]


def test_tracking_rewards_coming_back_to_the_recording(alone):
    history = drive(replace(alone, tracking=2.0), [(0, 0), (1, 0), (0, 0), (0, 0)], 10)
    # After a second it is 0.55 m ahead and 1 m/s faster, so 2 s later it would miss by 2.55 m.
    total = sum(outcome.reward for outcome, _ in history)
    assert total[:2] == pytest.approx([0, -2 * (np.hypot(2.55, 5) - 5)], abs=0.01)


def test_team_mates_see_one_another_as_driven_and_others_as_recorded(alone, together):
    actions = [(-2, 0), (0, 0), (0, 0), (0, 0)]
    outcome, seen = drive(together, actions, 10)[-1]
    assert outcome.state.start.tolist() == [MIDDLE, BESIDE, FRONT, LAST]
    assert seen["leader_range"][[0, 3]] == pytest.approx([16.1, 13.9], abs=0.01)
    assert drive(alone, actions, 10)[-1][1]["leader_range"][3] == pytest.approx(15, abs=0.01)


def test_a_vehicle_whose_recording_ends_is_truncated_and_stays_inactive(together):
    outcome, _ = drive(together, np.zeros((4, 2)), 19)[-1]
    assert outcome.valid.all() and outcome.truncated.tolist() == [False, False, True, False]
    state = outcome.state._replace(steps=np.where(outcome.truncated, 0, outcome.state.steps))
    outcome, seen = to_numpy(advance(together, state, np.zeros((4, 2), "f"), KEY))
    assert outcome.valid.tolist() == [True, True, False, True] and outcome.truncated[2]
    assert seen[0, FEATURES.index("leader_range")] == 100


def test_the_curriculum_follows_the_iteration(platoon_file):
    env = driving(platoon_file, agents={"10": 3, "0": 2})
    assert [env.at_iteration(itr).agents for itr in (0, 9, 10, 99)] == [2, 2, 3, 3]


def test_a_recording_with_no_lateral_column_cannot_be_steered_in(platoon, tmp_path):
    lane = platoon[platoon.Lane_ID == 1][["Vehicle_ID", "Frame_ID", "Local_Y"]]
    lane.to_csv(tmp_path / "a.csv", index=False)
    assert driving(tmp_path / "a.csv").spec.action_space.high.tolist() == [4, 0]


def test_the_fitted_idm_lies_among_the_generated_styles():
    fitted = fit_idm(driving(steps=30))
    assert 0.3 < fitted.time_headway < 2.2 and fitted != IDM()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"agents": 0}, "agents is 0"),
        ({"agents": {"5": 2}}, "from 0 on"),
        ({"split": "unseen"}, "one of train, test"),
        ({"steps": 500}, "51 s .* fewer"),
        ({"features": ["speed", "mood"]}, "mood.* a list from speed, heading"),
        ({"data": "ngsim.h5"}, "--expert_filepath"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        driving(**arguments)

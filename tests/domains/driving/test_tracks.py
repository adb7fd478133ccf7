import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgail.data.tree import take
from hgail.domains.driving.idm import IDM
from hgail.domains.driving.motion import ACTION_LIMITS, Pose, move
from hgail.domains.driving.tracks import derive_actions, filter_positions, smooth_positions

TIME = np.arange(80) / 10


def test_a_step_by_hand():
    pose = Pose(*np.array([[0.0, 0.0], [0.0, 0.0], [10.0, 0.1], [0.0, 0.0]]))
    moved = move(pose, np.array([[2.0, 0.1], [-4.0, 0.0]]), np)
    assert take(moved, 0) == pytest.approx((1.02 * np.cos(0.01), 1.02 * np.sin(0.01), 10.2, 0.01))
    assert take(moved, 1) == (0, 0, 0, 0)


def test_idm_by_hand():
    # The gap wanted is 2 + 10 · 1 + 10 · 2 / (2 √4) = 17.
    found = IDM(20.0, 1.0, 2.0, 1.0, 4.0).acceleration(10.0, 34.0, -2.0, np)
    assert found == pytest.approx(1 - 1 / 16 - 1 / 4)


def test_noise_is_removed_and_each_track_keeps_its_own_acceleration():
    clean = np.concatenate([np.c_[12 * TIME + a * TIME**2 / 2, 0 * TIME] for a in (1.5, -1.0)])
    noisy, lengths = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape), np.full(2, 80)
    _, actions = derive_actions(smooth_positions(noisy, lengths), lengths)
    assert actions[15:65, 0] == pytest.approx(1.5, abs=0.3)
    assert actions[95:145, 0] == pytest.approx(-1.0, abs=0.3)


@given(st.integers(0, 1000), st.floats(0, 4))
def test_replayed_actions_follow_the_smoothed_track_even_over_a_glitch(seed, jump):
    rng, lengths = np.random.default_rng(seed), np.array([80])
    along = 15 * TIME + 4 * np.sin(TIME * rng.uniform(0.2, 0.8)) + jump * (TIME > 4)
    noisy = np.c_[along, 1.8 * np.tanh(0.6 * (TIME - 4))] + rng.normal(0, 0.1, (80, 2))
    track = smooth_positions(noisy, lengths)
    poses, actions = derive_actions(track, lengths)
    assert (np.abs(actions) <= ACTION_LIMITS).all()
    pose = take(poses, slice(1))
    for action, place in zip(actions, track[1:], strict=False):
        pose = move(pose, action[None], np)
        assert np.hypot(pose.along - place[0], pose.across - place[1]) < 0.2


def test_estimates_settle_on_the_true_motion():
    known = take(filter_positions(np.c_[10 * TIME + TIME**2 / 2, 0.5 * TIME], np.array([80])), -1)
    assert known.velocity == pytest.approx([17.9, 0.5], abs=0.15)
    assert known.acceleration == pytest.approx([1, 0], abs=0.01)

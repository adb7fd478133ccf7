import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from hgail import CumulativeBonus, EnvSpec, EpisodicBonus, InputError
from hgail.core.batch import Batch

ROOMS = EnvSpec(spaces.Discrete(5), spaces.Discrete(2))


def walk(rooms, reached, steps, valid=None):
    """Lists `[T]` for one slot, or arrays `[T, N]`."""
    rooms, reached, steps = (np.reshape(x, (len(x), -1)) for x in (rooms, reached, steps))
    valid = np.ones(rooms.shape, bool) if valid is None else np.reshape(valid, rooms.shape)
    fields = {"observations": rooms, "next_observations": reached, "steps": steps, "valid": valid}
    return Batch(**dict.fromkeys(Batch._fields) | fields)


def paid(bonus, *batches):
    state, rewards = bonus.init(None), []
    for batch in batches:
        state, reward, _ = bonus.update(state, batch, None)
        rewards.append(reward)
    return np.concatenate(rewards)


def test_the_episodic_bonus_pays_once_in_an_episode_and_never_for_its_start():
    first = walk([0, 1, 0], [1, 0, 1], [0, 1, 2])
    second = walk([1, 2, 0, 1], [2, 1, 1, 2], [3, 4, 0, 1])
    assert paid(EpisodicBonus(ROOMS), first, second).ravel().tolist() == [1, 0, 0, 1, 0, 1, 1]


def test_the_cumulative_bonus_falls_with_the_visits_of_all_episodes():
    first = walk([0, 1, 0, 0], [3, 0, 3, 3], [0, 1, 0, 1], [True, True, False, True])
    second = walk([0, 0, 0], [1, 3, 0], [0, 0, 0])
    rewards = paid(CumulativeBonus(ROOMS, power=0.5), first, second).ravel()
    np.testing.assert_allclose(rewards, [1, 1, 0, 2**-0.5, 1, 3**-0.5, 2**-0.5], rtol=1e-6)


@given(st.integers(0, 2**32), st.integers(1, 19))
def test_a_bonus_does_not_depend_on_where_batches_are_cut(seed, cut):
    rng = np.random.default_rng(seed)
    arrays = rng.integers(5, size=(3, 20, 3))  # A fifth of the steps start an episode.
    whole, halves = walk(*arrays), (walk(*arrays[:, :cut]), walk(*arrays[:, cut:]))
    for bonus in (EpisodicBonus(ROOMS), CumulativeBonus(ROOMS)):
        np.testing.assert_array_equal(paid(bonus, whole), paid(bonus, *halves))
    alone = [paid(EpisodicBonus(ROOMS), walk(*arrays[..., slot])) for slot in range(3)]
    np.testing.assert_array_equal(paid(EpisodicBonus(ROOMS), whole), np.hstack(alone))


@pytest.mark.parametrize("settings", [{"keys": ["room"]}, {"bins": 0}, {"power": 0}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        CumulativeBonus(ROOMS, **settings)

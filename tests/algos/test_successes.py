import numpy as np
from gymnasium import spaces

import hgail
from hgail import Episodes, SuccessReplay

SPACE = spaces.Dict(goal=spaces.Sequence(spaces.Discrete(9), stack=True))


def episode(goal, actions, paid=1.0, success=True):
    observations = hgail.padded(SPACE, [{"goal": goal}] * len(actions))
    made = Episodes.of(observations, np.array(actions), [len(actions)], [paid])
    return made._replace(successes=np.array([success]))


def held(memory):
    ends = np.cumsum(memory.episodes.lengths)[:-1]
    return [part.tolist() for part in np.split(memory.episodes.steps["actions"], ends)]


def test_a_full_group_drops_its_worst_then_its_oldest_and_spares_the_others():
    replay = SuccessReplay("goal", capacity=2)
    first = episode([2], [9]).join(episode([1], [1, 1]), episode([1], [2], paid=0.5))
    memory = replay.add(replay.init(), first)
    assert held(memory) == [[9], [1, 1], [2]]
    memory = replay.add(memory, episode([1], [3, 3, 3]))
    assert held(memory) == [[9], [1, 1], [3, 3, 3]]
    assert held(replay.add(memory, episode([1], [4]))) == [[9], [3, 3, 3], [4]]


def test_failures_and_copies_are_left_out_whatever_their_padding():
    replay = SuccessReplay("goal")
    memory = replay.add(replay.init(), episode([1], [1]).join(episode([1], [1])))
    wider = episode([1], [1]).join(episode([1] * 20, [2], success=False), episode([1, 0], [1]))
    assert replay.holds(memory, wider).tolist() == [True, False, False]
    memory = replay.add(memory, wider)
    assert held(memory) == [[1], [1]]
    assert len(set(memory.groups)) == 2


def test_with_keys_of_ones_own_actions_are_enough():
    replay = SuccessReplay(capacity=1)
    found = Episodes.of(None, np.array([1, 2, 3]), [1, 1, 1])
    memory = replay.add(replay.init(), found, keys=[7, 8, 7])
    assert (held(memory), memory.groups.tolist()) == ([[2], [3]], [8, 7])

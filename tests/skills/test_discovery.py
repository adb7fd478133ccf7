"""Every case has the same shapes, so that they share one compiled search."""

import numpy as np
import pytest
from gymnasium import spaces

from hgail.skills import discovery
from hgail.skills.discovery import discover, explained_share
from hgail.skills.features import as_features, as_targets

EPISODES, STEPS = 30, 80
PLANE = spaces.Box(-np.inf, np.inf, (2,))
CORNERS = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])


def walks(next_goal, goals=CORNERS, speed=0.12, spread=1.0):
    """Noisy steps towards the goal that `next_goal(goal, distance, rng)` names."""
    rng = np.random.default_rng(0)
    position, goal = spread * rng.uniform(-1, 1, (EPISODES, 2)), None
    steps = []
    for _ in range(STEPS):
        distance = None if goal is None else np.linalg.norm(goals[goal] - position, axis=1)
        goal = next_goal(goal, distance, rng)
        way = goals[goal] - position
        action = rng.normal(way / np.linalg.norm(way, axis=1, keepdims=True).clip(0.2), 0.1)
        steps.append((position * 30 + 500, action, goal))
        position = position + speed * action
    return [np.concatenate(np.swapaxes(column, 0, 1)) for column in zip(*steps, strict=True)]


def at_random(n_goals, rate):
    def next_goal(goal, distance, rng):
        drawn = rng.integers(n_goals, size=EPISODES)
        return drawn if goal is None else np.where(rng.random(EPISODES) < rate, drawn, goal)

    return next_goal


def found_in(observations, actions, switching=True, n_skills=4):
    starts = np.arange(EPISODES * STEPS) % STEPS == 0
    features, targets = as_features(PLANE, observations), as_targets(PLANE, actions)
    return discover(features, targets, starts, n_skills, switching, 8, np.random.default_rng(0))


@pytest.mark.parametrize("n_goals", [2, 4])
def test_it_finds_each_hidden_goal_and_no_more(n_goals):
    observations, actions, goals = walks(at_random(n_goals, 0.06))
    found = found_in(observations, actions)
    assert found.labels.max() + 1 == n_goals
    assert explained_share(goals, found.labels) > 0.98
    assert found.gain > 1
    assert not found.phases
    assert not found.state_dependent_termination


def test_a_large_latent_is_searched_only_as_far_as_there_are_skills(monkeypatch):
    monkeypatch.setattr(discovery, "_FIRST_CAPACITY", 4)
    observations, actions, _ = walks(at_random(2, 0.06))
    small, large = (found_in(observations, actions, n_skills=n) for n in (4, 256))
    np.testing.assert_equal(large, small)


def test_skills_that_fill_the_capacity_double_it(monkeypatch):
    monkeypatch.setattr(discovery, "_FIRST_CAPACITY", 2)
    observations, actions, goals = walks(at_random(4, 0.06))
    assert explained_share(goals, found_in(observations, actions).labels) > 0.98


def test_skills_that_end_on_arrival_have_state_dependent_termination():
    def on_arrival(goal, distance, rng):
        if goal is None:
            return rng.integers(4, size=EPISODES)
        return np.where(distance < 0.25, (goal + rng.integers(1, 4, EPISODES)) % 4, goal)

    observations, actions, goals = walks(on_arrival)
    found = found_in(observations, actions)
    assert explained_share(goals, found.labels) > 0.9
    assert found.state_dependent_termination


def test_a_demonstrator_with_one_goal_has_one_skill():
    observations, actions, _ = walks(at_random(1, 0))
    assert not found_in(observations, actions).labels.any()


def test_a_style_lasts_its_whole_episode():
    observations, actions, goals = walks(at_random(3, 0), speed=0.03)
    labels = found_in(observations, actions, switching=False).labels
    assert not np.ptp(labels.reshape(EPISODES, STEPS), axis=1).any()
    assert (labels.max(), explained_share(goals, labels)) == (2, 1)


def test_a_fixed_route_is_cut_into_its_legs():
    def next_goal(goal, distance, rng):
        return np.zeros(EPISODES, int) if goal is None else np.minimum(goal + (distance < 0.2), 2)

    route = np.array([(1.5, 0), (1.5, 1.5), (-1, 1.5)])
    observations, actions, legs = walks(next_goal, route, speed=0.05, spread=0.1)
    found = found_in(observations, actions)
    assert found.phases
    assert found.labels.max() == 2
    assert explained_share(legs, found.labels) > 0.98


def test_the_share_explained_ignores_names():
    assert explained_share(np.array([0, 0, 1, 1]), np.array([2, 2, 0, 1])) == 1
    assert explained_share(np.array([0, 0, 1, 1]), np.array([1, 1, 1, 0])) == 0.75

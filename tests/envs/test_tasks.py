import gymnasium
import h5py
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from hgail.core.backend import tf
from hgail.core.program import to_numpy
from hgail.core.random import make_key
from hgail.data.spec import EnvSpec
from hgail.envs.adapter import advance, begin
from hgail.envs.compiled import four_rooms, goals, point_maze
from hgail.envs.environment import make_env
from hgail.envs.experts import record
from hgail.envs.protocol import Outcome
from hgail.errors import InputError

TASKS = [f"hgail/{name}-v0" for name in ("Circles", "FourRooms", "Goals", "PointMaze")]
EPISODES = 24


@pytest.mark.filterwarnings("ignore:.*A Box observation space")
@pytest.mark.parametrize("env_id", TASKS)
def test_a_task_is_a_gymnasium_environment(env_id):
    compiled = make_env(env_id).compiled
    env = gymnasium.make(f"hgail:{env_id}", render_mode="rgb_array")
    assert env.spec.max_episode_steps == env.unwrapped.task.spec.horizon == compiled.spec.horizon
    check_env(env.unwrapped)
    env.reset(seed=0)
    before = env.render()
    env.reset(seed=1)
    assert before.dtype == np.uint8
    assert (before != env.render()).any()


def test_a_users_own_compiled_environment_runs_both_ways():
    class Countdown:
        spec = EnvSpec(gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2), 2)

        def reset(self, key, n):
            return tf.fill([n], 3)

        def observe(self, state):
            return state

        def step(self, state, action, key):
            return Outcome(state - action, tf.cast(action, tf.float32), state <= action)

    assert isinstance(make_env(Countdown).compiled, Countdown)
    env = make_env(Countdown, max_path_length=5)
    assert (env.own_horizon, env.compiled.spec.horizon) == (2, 5)
    vector = env.vector(1, 1)
    vector.reset([0])
    steps = [vector.step(np.int32([1])) for _ in range(3)]
    assert [(s.next_observations[0], s.terminated[0]) for s in steps] == [(2, 0), (1, 0), (0, 1)]


def test_each_style_of_the_circles_expert_runs_round_its_own_circle():
    demonstrations, skills = record("hgail/Circles-v0", EPISODES, 0)
    paths, skills = demonstrations.observations.reshape(EPISODES, -1, 10), skills[::128]
    task = make_env("hgail/Circles-v0").task
    np.testing.assert_array_equal(task.nearest_circle(paths), skills)
    assert np.bincount(skills).tolist() == [8, 8, 8]
    assert demonstrations.returns.min() > 120
    speeds = np.linalg.norm(np.diff(task.position(paths), axis=1), axis=-1)
    np.testing.assert_allclose(speeds, 0.05, rtol=1e-4)


def test_the_goals_expert_heads_for_the_goal_of_its_label():
    demonstrations, skills = record("hgail/Goals-v0", EPISODES, 0, {"extra_actions": True})
    observations, actions = demonstrations.observations, demonstrations.actions
    way = goals.GOALS[skills] - goals.Goals().position(observations)
    distance = np.linalg.norm(way, axis=1)
    assert ((way * actions[:, :2]).sum(1) / distance)[distance > 0.2].mean() > 0.95
    assert 20 < 1 / np.mean(np.diff(skills.reshape(EPISODES, -1)) != 0) < 32
    assert (set(actions[:, 2]), set(actions[:, 3])) == ({0}, {-1, 1})
    assert np.all(abs(observations.mean(0)) > 4 * observations.std(0))


def test_recording_follows_the_seed():
    digests = [record("hgail/FourRooms-v0", EPISODES, seed)[0].digest for seed in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]
    with pytest.raises(InputError, match="no scripted expert"):
        record("Pendulum-v1", 1, 0)


def test_four_rooms_pays_for_each_change_of_goal():
    demonstrations, skills = record("hgail/FourRooms-v0", EPISODES, 0)
    changes = np.diff(skills.reshape(EPISODES, -1)) != 0
    paid = demonstrations.rewards.reshape(EPISODES, -1)[:, :-1] > 0
    assert changes.sum() > 2 * EPISODES
    assert (changes != paid).sum() <= 0.1 * changes.sum()  # A walk may cross another goal.


def test_four_rooms_replays_the_public_data(data):
    with h5py.File(data / "four-rooms/expert_traj.h5") as file:
        walks = file["expert_traj"].values()
        cells, actions = (np.array([walk[key][:] for walk in walks]) for key in ("state", "action"))
        assert set(map(tuple, file["obstacles"][:])) == set(
            map(tuple, np.argwhere(four_rooms.WALLS))
        )
    task = four_rooms.FourRooms()
    states, starts = to_numpy(begin(task, make_key(0), 2000))
    assert set(map(tuple, starts)) == set(map(tuple, cells[:, 0]))
    rows = (starts == cells[:, :1]).all(-1).argmax(1)
    state = four_rooms.State(*(field[rows] for field in states))
    for t in range(task.spec.horizon - 1):
        (state, *_), observations = to_numpy(advance(task, state, actions[:, t], make_key(0)))
        np.testing.assert_array_equal(observations, cells[:, t + 1])


@pytest.mark.parametrize("goal", [[9, 9], [1, 9], [2.4, 1.2]])
def test_the_maze_expert_ends_each_episode_at_the_goal(goal):
    demonstrations, _ = record("hgail/PointMaze-v0", EPISODES, 0, {"goal": goal})
    assert demonstrations.returns.tolist() == [1] * EPISODES
    assert demonstrations.terminals[demonstrations.last_steps].all()
    assert np.linalg.norm(demonstrations.final_observations - goal, axis=1).max() < point_maze.REACH
    assert point_maze.PointMaze(goal).spec == point_maze.PointMaze().spec


def test_the_maze_yields_to_held_directions_but_not_to_dithering():
    task, rng, n = point_maze.PointMaze(), np.random.default_rng(0), 2000

    def success(actions):
        state, found = begin(task, make_key(0), n)[0], np.zeros(n, bool)
        for action in actions:
            outcome, _ = to_numpy(advance(task, state, action, make_key(0)))
            state, found = outcome.state, found | (outcome.info["is_success"] > 0)
            assert not point_maze.WALLS[*(state + 0.5).astype(int).T].any()
        return found.mean()

    angles = rng.uniform(0, 2 * np.pi, (20, n)).repeat(15, axis=0)
    assert 0.05 < success(np.stack([np.cos(angles), np.sin(angles)], -1)) < 0.3
    assert success(rng.normal(0, 0.6, (300, n, 2)).clip(-1, 1)) < 0.002
    np.testing.assert_array_equal(np.rot90(point_maze.WALLS), point_maze.WALLS)

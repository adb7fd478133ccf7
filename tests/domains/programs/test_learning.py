import numpy as np
import pandas as pd
import pytest

import hgail
from hgail.algos.episodes import Episodes, EpisodeView
from hgail.core.backend import tf
from hgail.data.tree import take
from hgail.domains.programs import learning
from hgail.domains.programs.environment import Programs
from hgail.domains.programs.episodes import as_tokens, rebuild_episodes
from hgail.domains.programs.interpreter import interpret
from hgail.domains.programs.learning import MAPO, Reinforce, memory_weights
from hgail.domains.programs.networks import Sketches
from hgail.domains.programs.search import sketches

PARTS = "hgail.domains.programs"
SMALL = {
    "env": "hgail/Programs-v0",
    "env_kwargs": {"n_questions": 108, "max_statements": 2},
    "method": "guided",
    "policy": ["auto", f"{PARTS}.networks:Sketches"],
    "algo": [f"{PARTS}.learning:MAPO", f"{PARTS}.learning:SketchLearning"],
    "encoder": f"{PARTS}.networks:encoder",
    "policy_hidden": [64],
    "n_envs": 20,
    "batch_size": 240,
    "quiet": True,
}


def test_stored_programs_share_their_own_probability_or_the_floor():
    np.testing.assert_allclose(memory_weights(np.log([0.1, 0.3]), 0.1), [0.1, 0.3])
    np.testing.assert_allclose(memory_weights(np.log([0.001, 0.003]), 0.1), [0.025, 0.075])
    np.testing.assert_allclose(memory_weights(np.array([-2000.0]), 0.1), [0.1])
    np.testing.assert_allclose(memory_weights(np.log([0.04, 0.36]), 0.1, 0.5), [0.1, 0.3])


def test_a_sketch_allows_its_own_operators_alone_and_every_argument(ask):
    program, question = "(argmax all_rows points) (next v0) (hop v1 team)", ask("who?")
    steps, draft = Programs().trajectory(program, question), interpret(program, question)
    guide = Sketches(hgail.make_env("hgail/Programs-v0").env_spec)
    choice = tf.fill([steps.n_steps], sketches(3).index(draft.sketch))
    allowed = guide.allows(steps.observations, choice).numpy()
    assert allowed[:, 19:].all()
    assert [list(np.flatnonzero(allowed[t, :19])) for t in (0, 3, 5)] == [[6], [11], [13]]


def test_stored_tokens_are_replayed_without_their_forced_steps(ask):
    env, question = Programs(), ask("where are the wasps?")
    program = "(filter_eq all_rows wasps team) (hop v0 city)"
    whole, draft = env.trajectory(program, question), interpret(program, question)
    given = np.array([-1]), as_tokens([draft.tokens]), whole.observations
    drafts, episodes = rebuild_episodes(lambda _: env.start(question), *given)
    assert drafts == [draft]
    np.testing.assert_equal(episodes.steps["observations"], take(whole.observations, [0, 4, 6]))
    with pytest.raises(hgail.RunError, match="no longer fits"):
        rebuild_episodes(lambda _: env.start(ask("who?")), *given)


def test_mapo_learns_from_answers_and_resumes(tmp_path):
    run = hgail.train(**SMALL, n_itr=16, exp_dir=tmp_path)
    hgail.resume(run, n_itr=18)
    log = pd.read_csv(f"{run}/progress.csv")
    assert log["replay/groups"].is_monotonic_increasing and len(log) == 18
    assert log["success_rate"][0] < 0.2 and log["level_1/Loss"][17] < log["level_1/Loss"][1] / 2
    assert hgail.evaluate(run, 100)["success_rate"] > 0.6


def test_the_sampled_program_has_the_weight_that_the_stored_ones_leave():
    policy = hgail.Policy(hgail.make_env("hgail/Programs-v0").env_spec)
    # Question 7 has two stored programs and a new one, and question 3 only a new one.
    weights = MAPO(None, policy).weights(np.log([0.1, 0.3]), np.array([7, 7, 7, 3]), 0.0)
    np.testing.assert_allclose(weights, [0.1, 0.3, 0.6, 1.0])


def test_reinforce_weighs_each_program_by_its_reward_above_the_mean(monkeypatch):
    monkeypatch.setattr(learning, "ascend", lambda *given: (given[3], 0.0))
    episodes = Episodes(None, np.ones(4, int), np.array([1.0, 0, 0, 0]))
    weights, _ = Reinforce(None, None).update({}, EpisodeView(episodes, *[None] * 5))
    np.testing.assert_allclose(weights, np.array([3, -1, -1, -1]) / 16)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"env": "hgail/WebNav-v0", "env_kwargs": {"n_articles": 50}}, "need --env hgail/Programs"),
        ({"algo": [f'{PARTS}.learning:MAPO{{"floor": 2}}', "trpo"]}, "floor is 2"),
        ({"memory_size": 8}, "--memory_size 0"),
    ],
)
def test_parts_that_do_not_fit_are_refused(tmp_path, options, message):
    with pytest.raises(hgail.InputError, match=message):
        hgail.train(**SMALL | options, exp_dir=tmp_path)

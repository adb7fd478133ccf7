from contextlib import closing

import numpy as np
import pytest

import hgail
from hgail.core import random
from hgail.core.backend import tf
from hgail.core.normalizer import init_normalizer
from hgail.core.program import to_numpy
from hgail.data.tree import concatenate
from hgail.hierarchy.state import initial_state, stack_of, weights_of
from hgail.sampling.episodes import endless_batches
from hgail.sampling.factory import make_sampler
from tests.structured_toys import Largest
from tests.toys import LINE, Counter


@hgail.part
class CompiledCounter:
    ends_at: int | None = None
    spec = hgail.EnvSpec(LINE, LINE)

    def reset(self, key, n):
        return tf.zeros([n], tf.int32)

    def observe(self, time):
        return tf.cast(time, tf.float32)[:, None] / 10

    def step(self, time, action, key):
        return hgail.Outcome(time + 1, tf.ones(time.shape), tf.equal(time + 1, self.ends_at or -1))


def batches_from(env, count, seed=0, n=3, length=4, method="hgail"):
    args = hgail.parse_args(["--method", method, "--scheduler_k", "3", "--init_log_std", "1"])
    levels = hgail.build_hierarchy(args, env)
    weights = weights_of(initial_state(levels, init_normalizer(env.env_spec), 0))
    with closing(make_sampler(env, stack_of(levels), n, length)) as sampler:
        batches = endless_batches(sampler, weights, seed)
        return concatenate([to_numpy(next(batches)) for _ in range(count)])


@pytest.fixture(scope="module", params=[Counter, CompiledCounter])
def cut_at_five(request):
    return batches_from(hgail.make_env(request.param, max_path_length=5), 3)


def test_episodes_carry_on_across_batches_and_keep_their_true_last_observation(cut_at_five):
    batch, steps = cut_at_five, np.arange(12) % 5
    assert batch.steps[:, 0].tolist() == steps.tolist()
    np.testing.assert_allclose(batch.observations[:, 0, 0], steps / 10)
    np.testing.assert_allclose(batch.next_observations[:, 0, 0], (steps + 1) / 10)
    assert batch.truncated[:, 0].tolist() == (steps == 4).tolist()
    assert not batch.terminated.any()
    assert batch.rewards.min() == 1  # No reset was recorded as a step.


def test_a_latent_is_kept_until_the_scheduler_fires(cut_at_five):
    (skill, style), steps = cut_at_five.latents, cut_at_five.steps
    assert np.array_equal(skill.decided, steps % 3 == 0)
    assert np.array_equal(style.decided, steps == 0)
    for latent in (skill, style):
        assert np.array_equal(latent.value[~latent.decided], latent.previous[~latent.decided])
        assert np.array_equal(latent.previous[1:], np.where(steps[1:] == 0, -1, latent.value[:-1]))
        assert len(np.unique(latent.value)) > 1


def test_the_next_latent_and_clock_are_those_that_the_next_step_would_have(cut_at_five):
    batch = cut_at_five
    now, then = batch.latents[0], batch.next_latents[0]
    np.testing.assert_allclose(now.clock, 1 - batch.steps % 3 / 3, atol=1e-6)
    np.testing.assert_allclose(then.clock, 1 - (batch.steps + 1) % 3 / 3, atol=1e-6)
    assert np.array_equal(then.previous, now.value)
    assert np.array_equal(then.value[~then.decided], now.value[~then.decided])
    assert np.array_equal(then.value[2], now.value[3])
    assert batch.latents[1].clock is None
    assert np.array_equal(batch.next_latents[1].value, batch.latents[1].value)


def test_the_environment_gets_clipped_actions_and_the_policy_keeps_its_own(cut_at_five):
    assert np.abs(cut_at_five.actions).max() > 1
    assert np.array_equal(cut_at_five.applied_actions, np.clip(cut_at_five.actions, -1, 1))


@pytest.mark.parametrize("kind", [Counter, CompiledCounter])
def test_a_termination_at_the_time_limit_is_not_a_truncation(kind):
    batch = batches_from(hgail.make_env(kind, {"ends_at": 5}, max_path_length=5), 2, method="trpo")
    assert batch.terminated[4].all()
    assert not batch.truncated.any()


@pytest.mark.parametrize("vectorize", ["compiled", "sync"])
def test_neighbouring_seeds_and_evaluation_share_no_episode(vectorize):
    env = hgail.make_env("Pendulum-v1", vectorize=vectorize)
    firsts = [batches_from(env, 1, seed, method="trpo").observations[0] for seed in (0, 1, 0)]
    assert np.array_equal(firsts[0], firsts[2])
    assert len(np.unique(np.concatenate(firsts[:2]), axis=0)) == 6
    streams = [random.stream(0, "episodes", 0), random.stream(0, "evaluation")]
    assert not set.intersection(*(set(stream.generate_state(1000)) for stream in streams))


def test_a_batch_of_too_many_items_is_refused_before_it_is_gathered():
    # 8 places for the numbers, and 8 for the text's bytes.
    with pytest.raises(hgail.RunError, match=r"16 items each.*--batch_size of at most 1,048,576"):
        batches_from(hgail.make_env(Largest), 1, n=2, length=2**19 + 1, method="trpo")

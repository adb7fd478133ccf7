"""Selects the fastest sampler that an environment supports."""

from hgail.core.backend import threads_in_force
from hgail.core.kernel import resident
from hgail.envs.environment import Environment
from hgail.policies.stack import TRAINING, ActOptions, Stack
from hgail.sampling.compiled import CompiledSampler
from hgail.sampling.sampler import Sampler
from hgail.sampling.vector import VectorSampler


def make_sampler(
    env: Environment, stack: Stack, n: int, length: int, manner: ActOptions | None = None
) -> Sampler:
    """Return a sampler of batches `[length, n]`. Without a `manner`, it samples for training."""
    trains, manner = manner is None, manner or TRAINING
    if env.compiled is not None:
        return CompiledSampler(resident(env.compiled), env.name, stack, manner, n, length)
    envs = env.vector(n, threads_in_force())
    return VectorSampler(envs, env.name, stack, manner, n, length, trains)

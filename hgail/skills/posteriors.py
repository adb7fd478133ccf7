"""The posterior over a stack's latents along recorded episodes, under the stack's policies.

At each step a latent is kept with probability 1 - 1/k, and is otherwise resampled from the level
above, so a demonstrator may switch at any step. All latents are inferred jointly.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from hgail.core.backend import Tensor, tf
from hgail.core.distributions import Gaussian, Product
from hgail.core.kernel import kernel
from hgail.core.normalizer import normalize
from hgail.core.program import to_numpy, to_tensors
from hgail.core.tensors import as_rows, as_vectors, scan
from hgail.data.spaces import map_space
from hgail.data.tree import Tree, concatenate, leaves, map_tree, take
from hgail.errors import InputError
from hgail.policies.context import Context
from hgail.policies.latents import no_latent
from hgail.policies.policy import Policy
from hgail.policies.stack import Stack
from hgail.skills.codes import skill_values
from hgail.skills.features import noise_floors
from hgail.skills.hmm import episode_means, forward_backward
from hgail.skills.labels import DemonstratedSteps

_FLOATS_IN_A_BLOCK, _MAX_FLOATS = 2**23, 2**29
_NOISE_PASSES = 2
_UNIFORM_WEIGHT = 1e-3  # The weight of a uniform distribution mixed into an upper level's policy.


def latent_posteriors(
    stack: Stack, weights: Tree, demos: DemonstratedSteps, searches: Sequence[dict[str, Any]] = ()
) -> list[np.ndarray]:
    """Return the probabilities `[S, K]` of the skills at each step, for each latent from 0 up.

    `searches` holds the warm start's summary of each latent. A Gaussian policy's standard deviation
    reflects its exploration, so the demonstrator's noise is estimated here by EM.
    """
    values, resample_probs, gaps = [], [], np.diff(demos.steps, prepend=0).clip(min=1)
    for sampler, search in zip(stack.samplers, searches or itertools.repeat({}), strict=False):
        # An unused value is a copy of a discovered skill, and would only split its probability.
        values.append(skill_values(sampler.space)[: search.get("skills")])
        k = 1 if search.get("phases") else sampler.scheduler.k or np.inf
        resample_probs.append(1 - (1 - 1 / k) ** gaps)
    space, actions, starts = stack.spec.action_space, demos.actions, demos.steps == 0
    boxes = leaves(map_space(lambda s, x: x if isinstance(s, spaces.Box) else None, space, actions))
    columns = np.column_stack([np.zeros((len(starts), 0)), *(x.reshape(len(x), -1) for x in boxes)])
    limits, variance = (columns.min(0), columns.max(0)), columns.var(0)
    floor, varies = noise_floors(columns) ** 2 * variance, np.ptp(columns, 0) > 0

    rows, weights = (demos.observations, actions, starts, resample_probs), to_tensors(weights)
    width = sum(x[0].size for x in leaves(rows)) + math.prod(map(len, values)) * len(values[0])
    blocks = list(_blocks(starts, max(width, 128)))
    residual = variance / 4
    for _ in range(1 + _NOISE_PASSES * varies.any()):
        precision = varies / np.where(varies, residual + floor, 1)
        parts = []
        for index, n in blocks:
            inferred = _infer(stack, weights, values, take(rows, index), limits, precision)
            parts.append(take(to_numpy(inferred), slice(n)))
        posteriors, errors = concatenate(parts)
        residual = errors.mean(0)
    pairs = zip(posteriors, resample_probs, strict=True)
    return [probs if resample.any() else episode_means(probs, starts) for probs, resample in pairs]


def _blocks(starts: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the row indices of whole episodes, padded to one length, and the unpadded count.

    Each row takes `width` floats.
    """
    ends, first = np.flatnonzero(np.roll(starts, -1)) + 1, 0
    longest = np.diff(ends, prepend=0).max()
    if longest * width > _MAX_FLOATS:
        raise InputError(
            f"An episode has {longest:,} steps, but with these observations and latents at most "
            f"{_MAX_FLOATS // width:,} can be labelled at once. Cut it into shorter episodes."
        )
    size = min(max(_FLOATS_IN_A_BLOCK // width, longest), len(starts))
    while first < len(starts):
        end = ends[np.searchsorted(ends, first + size, "right") - 1]
        yield np.where(np.arange(size) < end - first, first + np.arange(size), 0), end - first
        first = end


@kernel
def _infer(
    stack: Stack,
    weights: Tree,
    values: Sequence[Tensor],
    rows: Tree,
    limits: Tree,
    precision: Tensor,
) -> tuple[list[Tensor], Tensor]:
    """Return each latent's posterior `[S, K]` and the actions' expected squared errors `[S, D]`."""
    observations, actions, starts, resample_probs = rows
    statistics = weights["normalizer"]["observation"]
    normalized = normalize(stack.spec.observation_space, statistics, observations)
    context = map_tree(lambda x: x[:, None], Context(normalized, starts))
    sizes = [own.shape[0] for own in values]

    def score_skill(_: Tree, latent: Tensor) -> Tree:
        if stack.base:
            rows = as_rows(context._replace(latent=_broadcast(latent, context.starts.shape)))
            noise = tf.zeros([starts.shape[0], stack.base.chunk_size])
            mean = stack.base.predict(weights["base"], stack.base.with_previous(rows), noise)[:, 0]
            distribution = Gaussian(mean, tf.zeros_like(mean))
        else:
            distribution = _replay(stack.policies[0], weights["policies"][0], context, latent, None)
        return _, _action_terms(distribution, actions, limits)

    log_probs, errors = scan(score_skill, (), values[0])[1]  # [K, S] and [K, S, D]
    emissions = tf.transpose(log_probs - 0.5 * tf.reduce_sum(errors * precision, -1))
    emissions = tf.reshape(emissions, [-1, 1, sizes[0], *[1] * (len(sizes) - 1)]) + tf.zeros(sizes)
    levels = enumerate(resample_probs)
    transitions = [_transitions(stack, weights, values, context, j, x) for j, x in levels]
    joint = forward_backward(emissions, _predict, transitions)[0][:, 0]
    axes = set(range(1, len(sizes) + 1))
    posteriors = [tf.reduce_sum(joint, sorted(axes - {axis})) for axis in sorted(axes)]
    return posteriors, tf.reduce_sum(tf.transpose(posteriors[0])[..., None] * errors, 0)


def _predict(probs: Tensor, transitions: Sequence[Tensor]) -> Tensor:
    """Apply each latent's transition from the top down, given the new value of the one above."""
    sizes = [*probs.shape[1:], 1]
    for j, transition in reversed(list(enumerate(transitions))):
        shaped = tf.reshape(probs, [math.prod(sizes[:j]), sizes[j], 1, sizes[j + 1], -1])
        probs = tf.reshape(tf.reduce_sum(shaped * transition[..., None], 1), probs.shape)
    return probs


def _transitions(
    stack: Stack,
    weights: Tree,
    values: Sequence[Tensor],
    context: Context,
    j: int,
    resample_prob: Tensor,
) -> Tensor:
    """Return p(latent j

    its previous value, the latent above) as `[S, previous, new, above]`.
    """
    sampler, own, size = stack.samplers[j], values[j], context.starts.shape[0]
    above, n = values[j + 1] if j + 1 < len(values) else None, own.shape[0]
    n_above = 1 if above is None else above.shape[0]
    chosen = tf.fill([size, n + 1, n, n_above], 1 / n)
    if isinstance(sampler, Policy):
        previous_values = tf.concat([no_latent(sampler.space, 1), own], 0)

        def choose(_: Tree, pair: Tensor) -> Tree:
            latent = None if above is None else tf.gather(above, pair[1])
            policy_weights, before = weights["policies"][j + 1], tf.gather(previous_values, pair[0])
            distribution = _replay(sampler, policy_weights, context, latent, before)
            log_probs = [distribution.log_prob(_broadcast(x, [size])) for x in tf.unstack(own)]
            return _, tf.nn.softmax(tf.stack(log_probs, 1))

        pairs = np.array(list(itertools.product(range(n + 1), range(n_above))), np.int32)
        learned = tf.reshape(scan(choose, (), tf.constant(pairs))[1], [n + 1, n_above, size, n])
        learned = tf.transpose(learned, [2, 0, 3, 1])
        chosen = _UNIFORM_WEIGHT * chosen + (1 - _UNIFORM_WEIGHT) * learned
    resample_prob = resample_prob[:, None, None, None]
    continues = (1 - resample_prob) * tf.eye(n)[..., None] + resample_prob * chosen[:, 1:]
    return tf.where(context.starts[..., None, None], chosen[:, :1], continues)


def _replay(policy: Policy, weights: Tree, context: Context, latent: Tensor, before: Tensor) -> Any:
    """Return the policy's distribution at every step, with the latents fixed to these values."""
    shape = context.starts.shape
    latent, before = map_tree(lambda value: _broadcast(value, shape), (latent, before))
    memory = tf.zeros([*shape, policy.memory_size]) if policy.memory_size else None
    return policy.replay(weights, context._replace(latent=latent, previous=before, memory=memory))


def _broadcast(value: Tensor, shape: Sequence[int]) -> Tensor:
    return tf.broadcast_to(value, [*shape, *value.shape])


def _action_terms(distribution: Any, actions: Tree, limits: Tree) -> tuple[Tensor, Tensor]:
    """Return the discrete actions' log-probability `[S]` and the others' squared errors."""
    nested = distribution if isinstance(distribution, Product) else Product(distribution)
    factors, nesting = nested.flatten()
    size = leaves(actions)[0].shape[0]
    log_prob, means, targets = tf.zeros([size]), [tf.zeros([size, 0])], [tf.zeros([size, 0])]
    for factor, action in zip(factors, nesting.flatten_up_to(actions), strict=True):
        if isinstance(factor, Gaussian):
            means.append(as_vectors(factor.mean))
            targets.append(as_vectors(action))
        else:
            log_prob += factor.log_prob(action)
    # A policy's mean may lie far beyond a bound to which the environment clips.
    clipped = tf.minimum(tf.maximum(tf.concat(means, 1), limits[0]), limits[1])
    return log_prob, tf.square(clipped - tf.concat(targets, 1))

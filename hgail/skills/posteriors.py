"""The posterior over a stack's latents along recorded episodes, under its own policies.

At each step a latent is kept with probability 1 - 1/k, and is otherwise drawn from the level above
it. So a demonstrator may switch at any step. All latents are inferred jointly.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import optree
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
from hgail.skills.labels import Demonstrated

_FLOATS_IN_A_BLOCK, _MOST_FLOATS = 2**23, 2**29
_NOISE_PASSES = 2
_DOUBT = 1e-3  # The share of an upper level's choices that are taken to be at random.


def latent_posteriors(
    stack: Stack, weights: Tree, shown: Demonstrated, searches: Sequence[dict[str, Any]] = ()
) -> list[np.ndarray]:
    """For each latent, lowest first, the probability `[S, K]` of each skill at each step.

    `searches` holds the warm start's summary of each latent. A Gaussian policy's deviation is that
    of its exploration, so the demonstrator's own noise is estimated here, by EM.
    """
    values, redraws, gaps = [], [], np.diff(shown.steps, prepend=0).clip(min=1)
    for sampler, search in zip(stack.samplers, searches or itertools.repeat({}), strict=False):
        # A spare value is a copy of a skill that was found, and would only split its probability.
        values.append(skill_values(sampler.space)[: search.get("skills")])
        k = 1 if search.get("phases") else sampler.scheduler.k or np.inf
        redraws.append(1 - (1 - 1 / k) ** gaps)
    space, actions, starts = stack.spec.action_space, shown.actions, shown.steps == 0
    boxes = leaves(map_space(lambda s, x: x if isinstance(s, spaces.Box) else None, space, actions))
    columns = np.column_stack([np.zeros((len(starts), 0)), *(x.reshape(len(x), -1) for x in boxes)])
    limits, variance = (columns.min(0), columns.max(0)), columns.var(0)
    floor, varies = noise_floors(columns) ** 2 * variance, np.ptp(columns, 0) > 0

    rows, weights = (shown.observations, actions, starts, redraws), to_tensors(weights)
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
    pairs = zip(posteriors, redraws, strict=True)
    return [own if redraw.any() else episode_means(own, starts) for own, redraw in pairs]


def _blocks(starts: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, int]]:
    """Rows of whole episodes, padded to one length, and how many of them count.

    A row takes `width` floats.
    """
    ends, first = np.flatnonzero(np.roll(starts, -1)) + 1, 0
    longest = np.diff(ends, prepend=0).max()
    if longest * width > _MOST_FLOATS:
        raise InputError(
            f"An episode has {longest:,} steps, but with these observations and latents at most "
            f"{_MOST_FLOATS // width:,} can be labelled at once. Cut it into shorter episodes."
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
    """Each latent's posterior `[S, K]`, and the expected squared error of each action `[S, D]`."""
    observations, actions, starts, redraws = rows
    seen = normalize(
        stack.spec.observation_space, weights["normalizer"]["observation"], observations
    )
    context = map_tree(lambda x: x[:, None], Context(seen, starts))
    sizes = [own.shape[0] for own in values]

    def fit(_: Tree, latent: Tensor) -> Tree:
        if stack.base:
            rows = as_rows(context._replace(latent=_repeated(latent, context.starts.shape)))
            noise = tf.zeros([starts.shape[0], stack.base.chunk_size])
            mean = stack.base.predict(weights["base"], stack.base.with_previous(rows), noise)[:, 0]
            distribution = Gaussian(mean, tf.zeros_like(mean))
        else:
            distribution = _replay(stack.policies[0], weights["policies"][0], context, latent, None)
        return _, _fit(distribution, actions, limits)

    log_probs, errors = scan(fit, (), values[0])[1]  # [K, S] and [K, S, D]
    evidence = tf.transpose(log_probs - 0.5 * tf.reduce_sum(errors * precision, -1))
    evidence = tf.reshape(evidence, [-1, 1, sizes[0], *[1] * (len(sizes) - 1)]) + tf.zeros(sizes)
    moves = [_transitions(stack, weights, values, context, j, x) for j, x in enumerate(redraws)]
    joint = forward_backward(evidence, _advance, moves)[0][:, 0]
    axes = set(range(1, len(sizes) + 1))
    posteriors = [tf.reduce_sum(joint, sorted(axes - {axis})) for axis in sorted(axes)]
    return posteriors, tf.reduce_sum(tf.transpose(posteriors[0])[..., None] * errors, 0)


def _advance(belief: Tensor, moves: Sequence[Tensor]) -> Tensor:
    """Move each latent in turn, from the top down, each under the new value of the one above."""
    sizes = [*belief.shape[1:], 1]
    for j, move in reversed(list(enumerate(moves))):
        shaped = tf.reshape(belief, [math.prod(sizes[:j]), sizes[j], 1, sizes[j + 1], -1])
        belief = tf.reshape(tf.reduce_sum(shaped * move[..., None], 1), belief.shape)
    return belief


def _transitions(
    stack: Stack, weights: Tree, values: Sequence[Tensor], context: Context, j: int, redraw: Tensor
) -> Tensor:
    """p(latent j | its value before, the latent above), as `[S, before, now, above]`."""
    sampler, own, size = stack.samplers[j], values[j], context.starts.shape[0]
    above, n = values[j + 1] if j + 1 < len(values) else None, own.shape[0]
    n_above = 1 if above is None else above.shape[0]
    chosen = tf.fill([size, n + 1, n, n_above], 1 / n)
    if isinstance(sampler, Policy):
        befores = tf.concat([no_latent(sampler.space, 1), own], 0)

        def choose(_: Tree, pair: Tensor) -> Tree:
            latent = None if above is None else tf.gather(above, pair[1])
            policy_weights, before = weights["policies"][j + 1], tf.gather(befores, pair[0])
            distribution = _replay(sampler, policy_weights, context, latent, before)
            log_probs = [
                distribution.log_prob(_repeated(value, [size])) for value in tf.unstack(own)
            ]
            return _, tf.nn.softmax(tf.stack(log_probs, 1))

        pairs = np.array(list(itertools.product(range(n + 1), range(n_above))), np.int32)
        learned = tf.reshape(scan(choose, (), tf.constant(pairs))[1], [n + 1, n_above, size, n])
        chosen = _DOUBT * chosen + (1 - _DOUBT) * tf.transpose(learned, [2, 0, 3, 1])
    redraw = redraw[:, None, None, None]
    going_on = (1 - redraw) * tf.eye(n)[..., None] + redraw * chosen[:, 1:]
    return tf.where(context.starts[..., None, None], chosen[:, :1], going_on)


def _replay(policy: Policy, weights: Tree, context: Context, latent: Tensor, before: Tensor) -> Any:
    """The policy at every step, had the latents always had these values."""
    shape = context.starts.shape
    latent, before = map_tree(lambda value: _repeated(value, shape), (latent, before))
    memory = tf.zeros([*shape, policy.memory_size]) if policy.memory_size else None
    return policy.replay(weights, context._replace(latent=latent, previous=before, memory=memory))


def _repeated(value: Tensor, shape: Sequence[int]) -> Tensor:
    return tf.broadcast_to(value, [*shape, *value.shape])


def _fit(distribution: Any, actions: Tree, limits: Tree) -> tuple[Tensor, Tensor]:
    """The log-probability `[S]` of the discrete actions, and the squared errors of the others."""
    nested = distribution.factors if isinstance(distribution, Product) else distribution
    factors, nesting = optree.tree_flatten(nested, is_leaf=lambda node: hasattr(node, "log_prob"))
    size = leaves(actions)[0].shape[0]
    log_prob, means, targets = tf.zeros([size]), [tf.zeros([size, 0])], [tf.zeros([size, 0])]
    for factor, action in zip(factors, nesting.flatten_up_to(actions), strict=True):
        if isinstance(factor, Gaussian):
            means.append(as_vectors(factor.mean))
            targets.append(as_vectors(action))
        else:
            log_prob += factor.log_prob(action)
    # A policy may aim far past a bound that the environment clips to.
    aimed = tf.minimum(tf.maximum(tf.concat(means, 1), limits[0]), limits[1])
    return log_prob, tf.square(aimed - tf.concat(targets, 1))

"""A small model of actions under a hidden skill, fitted by stochastic expectation-maximisation.

At each step the skill is drawn afresh with some chance, and is otherwise kept. Until the skills are
found, that chance must not depend on the state: a switch would cost nothing wherever it could be
foreseen, and skills pieced together from parts of the true ones would be as likely as they are.
Afterwards it should, because that is what places each switch on the right step.
"""

from typing import NamedTuple

import numpy as np

from hgail.core import random
from hgail.core.adam import init_adam, minimize
from hgail.core.backend import Tensor, tf
from hgail.core.distributions import IMPOSSIBLE, Categorical, Gaussian
from hgail.core.kernel import kernel
from hgail.core.networks import dense, hidden_layers, init_dense, init_layers
from hgail.core.program import to_numpy
from hgail.core.tensors import as_grid, as_rows, count, gather, repeat, where
from hgail.data.tree import Tree, concatenate, take
from hgail.skills.hmm import episode_means, forward_backward

BLOCK = 16_384  # Rows that go through the network at once.
_WINDOW, _WINDOWS = 40, 32  # A round reads this many runs of consecutive rows.
_MINIBATCH, _HIDDEN = 128, 32
_LOGIT_GAIN = 3.0  # A sure choice needs larger outputs than a standardised value does.


class Rows(NamedTuple):
    """Episodes end to end. See `columns.py`."""

    features: Tensor  # [S, F]
    values: Tensor  # [S, D]
    choices: Tensor  # [S, C]
    starts: Tensor  # [S]


class Mixture(NamedTuple):
    weights: Tree
    moments: Tree
    floors: Tensor  # [D]
    noise: Tensor  # [D], the deviation of each column. All skills share it, as in the policy.
    linear: Tensor  # The gain of a linear law that each skill has to itself.
    alive: Tensor  # [K], the skills in use.
    redraw: Tensor  # The chance at each step of drawing a skill afresh.
    timing: Tree  # The weights of a network that shifts its log-odds, by the state and the skill.
    timing_moments: Tree


class Course(NamedTuple):
    """A stretch of training. `trust` and `rate` go from their first value to their second."""

    rounds: Tensor
    steps: Tensor  # Of Adam, in each round.
    trust: Tensor  # The evidence is multiplied by it. Below 1, it takes longer to cause a switch.
    rate: Tensor
    timing_steps: Tensor
    lead: Tensor  # The share of each step that is taught to the skill of the step after it.


def init_mixture(
    rng: np.random.Generator, n_features: int, floors: np.ndarray, n_logits: int, n_skills: int
) -> Mixture:
    n_outputs = len(floors) + n_logits
    weights = {
        "first": init_dense(rng, n_features, _HIDDEN),
        "skill": 0.4 * rng.standard_normal((n_skills, _HIDDEN), np.float32),
        "second": init_dense(rng, _HIDDEN, _HIDDEN),
        "output": init_dense(rng, _HIDDEN, n_outputs, 0.1),
        "linear": init_dense(rng, n_features, n_skills * n_outputs, 0.1),
    }
    weights["first"]["b"] = 0.3 * rng.standard_normal(_HIDDEN, np.float32)
    timing = init_layers(rng, n_features, [_HIDDEN] * 2), init_dense(rng, _HIDDEN, n_skills, 0.0)
    noise, alive = np.ones_like(floors), np.ones(n_skills, bool)
    return Mixture(
        weights, init_adam(weights), floors, noise, 0.0, alive, 0.0, timing, init_adam(timing)
    )


@kernel
def fit(
    model: Mixture, rows: Rows, span: Tensor, course: Course, key: Tensor
) -> tuple[Mixture, Tensor, Tensor]:
    """Train on the `span[1]` rows from `span[0]` on. With no steps, this only scores.

    Returns the model, and per step the log-likelihood and the number of switches.
    """

    def one_round(index: Tensor, carry: Tree) -> Tree:
        model, totals = carry
        round_key, progress = random.fold(key, index), tf.cast(index / course.rounds, tf.float32)
        trust, rate = (pair[0] + progress * (pair[1] - pair[0]) for pair in course[2:4])
        offsets = tf.range(_WINDOW)[:, None]
        order = (random.integers(round_key, [_WINDOWS], span[1]) + offsets) % span[1]
        grid = gather(rows, span[0] + order)
        some, starts = as_rows(grid), grid.starts | tf.equal(offsets, 0) | tf.equal(order, 0)

        outputs = _outputs(model, some.features)
        evidence = trust * _log_likelihoods(model, outputs, some)
        evidence, redraws = as_grid((evidence, _redraws(model, some.features)), starts.shape)
        beliefs, log_likelihood = _posterior(model, evidence, redraws, starts)
        likeliest = tf.argmax(beliefs, -1)
        switched = tf.not_equal(likeliest[1:], likeliest[:-1]) & ~starts[1:]
        found = [tf.reduce_mean(log_likelihood), tf.reduce_mean(tf.cast(switched, tf.float32))]
        following = tf.concat([where(starts[1:], beliefs[:-1], beliefs[1:]), beliefs[-1:]], 0)
        taught = as_rows(beliefs + course.lead * (following - beliefs))
        model = _maximize(model, some, outputs, taught, course.steps, rate, round_key)
        features, going_on = as_rows((grid.features[1:], ~starts[1:]))
        before, after = as_rows((beliefs[:-1], beliefs[1:]))
        ending = features, where(going_on, before, tf.zeros_like(before)), after
        model = _learn_timing(
            model, ending, course.timing_steps, rate, random.fold(key, index + 2**16)
        )
        return model, totals + tf.stack(found)

    model, totals = repeat(one_round, (model, tf.zeros(2)), course.rounds)
    score, switches = tf.unstack(totals / tf.cast(course.rounds, tf.float32))
    return model, score, switches


def likeliest_skills(model: Mixture, rows: Rows) -> np.ndarray:
    """`[S]`, given all of each episode."""
    n = len(rows.starts)
    size = min(BLOCK, n)  # The last block wraps around, so that all have one shape.
    blocks = (take(rows, np.arange(first, first + size) % n) for first in range(0, n, size))
    terms = concatenate([to_numpy(_chain_terms(model, block)) for block in blocks])
    beliefs, _ = _posterior(model, *take((*terms, rows.starts), np.s_[:n, None]))
    beliefs = to_numpy(beliefs)[:, 0]
    return (beliefs if model.redraw else episode_means(beliefs, rows.starts)).argmax(-1)


def foresight(model: Mixture, rows: Rows, skills: np.ndarray) -> float:
    """The mean chance that the state gave each switch in `skills`, over the first block of rows."""
    rows, skills = take((rows, skills), slice(BLOCK))
    _, redraws = to_numpy(_chain_terms(model, rows))
    switches = np.flatnonzero((skills != np.roll(skills, 1)) & ~rows.starts)
    return float(redraws[switches, skills[switches - 1]].sum() / max(len(switches), 1))


@kernel
def _chain_terms(model: Mixture, rows: Rows) -> tuple[Tensor, Tensor]:
    """log p(action | features, skill), and the chance that each skill is redrawn. Both `[S, K]`."""
    evidence = _log_likelihoods(model, _outputs(model, rows.features), rows)
    return evidence, _redraws(model, rows.features)


@kernel
def _posterior(
    model: Mixture, evidence: Tensor, redraws: Tensor, starts: Tensor
) -> tuple[Tensor, Tensor]:
    """`forward_backward` for the chain's terms, `[T, B, K]`, and `starts` `[T, B]`."""
    prior = tf.cast(model.alive, tf.float32) / count(model.alive)

    def advance(belief: Tensor, redraw: Tensor) -> Tensor:
        return (1 - redraw) * belief + prior * tf.reduce_sum(redraw * belief, -1, keepdims=True)

    redraws = tf.where(starts[..., None], 1.0, redraws)
    return forward_backward(tf.where(model.alive, evidence, IMPOSSIBLE), advance, redraws)


def _maximize(
    model: Mixture,
    rows: Rows,
    outputs: Tensor,
    beliefs: Tensor,
    steps: Tensor,
    rate: Tensor,
    key: Tensor,
) -> Mixture:
    """The noise in closed form, and then the weights, on skills drawn from `beliefs` `[S, K]`."""
    errors = tf.square(outputs[..., : rows.values.shape[1]] - rows.values[:, None])
    variance = tf.reduce_mean(tf.reduce_sum(beliefs[..., None] * errors, 1), 0)
    noise = tf.where(steps > 0, tf.sqrt(variance + tf.square(model.floors)), model.noise)
    model = model._replace(noise=noise)
    skills = random.categorical(random.fold(key, 0), tf.math.log(beliefs))

    def loss(weights: Tree, index: Tensor) -> Tensor:
        chosen = random.integers(random.fold(key, index + 1), [_MINIBATCH], skills.shape[0])
        some, own = gather((rows, skills), chosen)
        trained = model._replace(weights=weights)
        return -tf.reduce_mean(_log_likelihoods(model, _outputs(trained, some.features, own), some))

    weights, moments, _ = minimize(loss, model.weights, model.moments, steps, rate)
    return model._replace(weights=weights, moments=moments)


def _learn_timing(
    model: Mixture, ending: Tree, steps: Tensor, rate: Tensor, key: Tensor
) -> Mixture:
    """`ending` holds each step's features, and the beliefs before and at it."""
    n_alive = count(model.alive)

    def loss(timing: Tree, index: Tensor) -> Tensor:
        chosen = random.integers(random.fold(key, index), [_MINIBATCH], ending[0].shape[0])
        features, before, after = gather(ending, chosen)
        # Belief that a skill loses is a switch away from it. Some redraws pick it again.
        redrawn = tf.minimum(tf.nn.relu(before - after) * n_alive / (n_alive - 1), before)
        odds = _log_odds(model._replace(timing=timing), features)
        return tf.reduce_mean(before * tf.nn.softplus(odds) - redrawn * odds)

    timing, moments, _ = minimize(loss, model.timing, model.timing_moments, steps, rate)
    return model._replace(timing=timing, timing_moments=moments)


def _log_odds(model: Mixture, features: Tensor) -> Tensor:
    layers, last = model.timing
    shift = _LOGIT_GAIN * dense(last, hidden_layers(layers, features))
    return tf.math.log(model.redraw / (1 - model.redraw)) + shift


def _redraws(model: Mixture, features: Tensor) -> Tensor:
    """`[S, K]`. A skill may end anywhere, however seldom it was seen to."""
    return tf.maximum(tf.sigmoid(_log_odds(model, features)), 0.01 * model.redraw)


def _outputs(model: Mixture, features: Tensor, skills: Tensor = None) -> Tensor:
    """Means and then logits: `[S, K, O]` for every skill, or `[S, 1, O]` for the given ones."""
    weights, size, n_skills = model.weights, features.shape[0], model.alive.shape[0]
    shifts = weights["skill"]
    linear = tf.reshape(dense(weights["linear"], features), [size, n_skills, -1])
    if skills is not None:
        picked = tf.one_hot(skills, n_skills)
        shifts = tf.matmul(picked, shifts)[:, None]
        linear = tf.reduce_sum(picked[..., None] * linear, 1, keepdims=True)
    hidden = as_rows(tf.tanh(dense(weights["first"], features)[:, None] + shifts))
    shared = dense(weights["output"], tf.tanh(dense(weights["second"], hidden)))
    return tf.reshape(shared, linear.shape) + model.linear * linear


def _log_likelihoods(model: Mixture, outputs: Tensor, rows: Rows) -> Tensor:
    """`[S, K]`, for `outputs` `[S, K, O]`."""
    size, n_skills, n_outputs = outputs.shape
    n_values, n_choices = rows.values.shape[1], rows.choices.shape[1]
    means, logits = tf.split(as_rows(outputs), [n_values, n_outputs - n_values], 1)
    values, choices = (
        as_rows(tf.tile(x[:, None], [1, n_skills, 1])) for x in (rows.values, rows.choices)
    )
    total = Gaussian(means, tf.math.log(model.noise)[None]).log_prob(values)
    if n_choices:
        logits = tf.reshape(_LOGIT_GAIN * logits, [size * n_skills, n_choices, -1])
        total += Categorical(logits).log_prob(choices)
    return tf.reshape(total, [size, n_skills])

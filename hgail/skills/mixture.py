"""A hidden Markov mixture of small policies, one per skill, fitted by stochastic EM.

At each step the skill is resampled with some probability, and is otherwise kept. Until the skills
are found, that probability must not depend on the state. If it did, predictable switches would cost
nothing, and skills assembled from pieces of the true ones would be equally likely. State-dependent
termination is learned afterwards, to place each switch on the right step.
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
from hgail.skills.progress import Progress, ignore_progress

BLOCK = 16_384  # The number of rows that go through the network at once.
_WINDOW, _WINDOWS = 40, 32  # The length and the number of the windows in one EM round.
_MINIBATCH, _HIDDEN = 128, 32
_LOGIT_GAIN = 3.0  # Confident logits need larger outputs than standardised means do.


class Rows(NamedTuple):
    """Concatenated episodes, in the columns that `features.py` defines."""

    features: Tensor  # [S, F]
    values: Tensor  # [S, D]
    choices: Tensor  # [S, C]
    starts: Tensor  # [S]


class Mixture(NamedTuple):
    weights: Tree
    moments: Tree
    floors: Tensor  # [D], the minimum of `std`.
    std: Tensor  # [D], the actions' standard deviation. All skills share it, as in the policy.
    linear_gain: Tensor  # The scale of each skill's own linear term.
    active: Tensor  # [K], true for the skills in use.
    resample_prob: Tensor  # The base probability per step of resampling the skill.
    termination: Tree  # The weights of a network that shifts those log-odds by state and skill.
    termination_moments: Tree


class Schedule(NamedTuple):
    """One stage of EM. `temperature` and `rate` are pairs, annealed linearly from first to last."""

    rounds: Tensor
    steps: Tensor  # The number of Adam steps in each round.
    temperature: Tensor  # The log-likelihoods are multiplied by it. Below 1, switches are rarer.
    rate: Tensor
    termination_steps: Tensor
    lead: Tensor  # The weight with which each step is also assigned to the next step's skill.

    @classmethod
    def of(
        cls, rounds: int, steps: int, *pairs: tuple, termination_steps: int = 0, lead: float = 0.0
    ) -> "Schedule":
        """Convert the counts to arrays, so that all schedules share one compiled kernel."""
        temperature, rate = np.array(pairs, np.float32)
        counts = np.int32(rounds), np.int32(steps)
        return cls(*counts, temperature, rate, np.int32(termination_steps), lead)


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
    network = init_layers(rng, n_features, [_HIDDEN] * 2), init_dense(rng, _HIDDEN, n_skills, 0.0)
    std, active = np.ones_like(floors), np.ones(n_skills, bool)
    moments = init_adam(weights)
    return Mixture(weights, moments, floors, std, 0.0, active, 0.0, network, init_adam(network))


@kernel
def fit(
    model: Mixture, rows: Rows, span: Tensor, schedule: Schedule, key: Tensor
) -> tuple[Mixture, Tensor, Tensor]:
    """Run EM on the `span[1]` rows from `span[0]` on. A schedule with no steps only scores.

    It returns the model, the log-likelihood per step and the number of switches per step.
    """

    def one_round(index: Tensor, carry: Tree) -> Tree:
        model, totals = carry
        round_key, progress = random.fold(key, index), tf.cast(index / schedule.rounds, tf.float32)
        pairs = schedule.temperature, schedule.rate
        temperature, rate = (pair[0] + progress * (pair[1] - pair[0]) for pair in pairs)
        offsets = tf.range(_WINDOW)[:, None]
        order = (random.integers(round_key, [_WINDOWS], span[1]) + offsets) % span[1]
        grid = gather(rows, span[0] + order)
        batch, starts = as_rows(grid), grid.starts | tf.equal(offsets, 0) | tf.equal(order, 0)

        outputs = _outputs(model, batch.features)
        tempered = temperature * _log_likelihoods(model, outputs, batch)
        terms = tempered, _resample_probs(model, batch.features)
        tempered, resample_probs = as_grid(terms, starts.shape)
        probs, log_likelihood = _smooth(model, tempered, resample_probs, starts)
        likeliest = tf.argmax(probs, -1)
        switched = tf.not_equal(likeliest[1:], likeliest[:-1]) & ~starts[1:]
        found = [tf.reduce_mean(log_likelihood), tf.reduce_mean(tf.cast(switched, tf.float32))]
        following = tf.concat([where(starts[1:], probs[:-1], probs[1:]), probs[-1:]], 0)
        responsibilities = as_rows(probs + schedule.lead * (following - probs))
        model = _m_step(model, batch, outputs, responsibilities, schedule.steps, rate, round_key)
        features, continues = as_rows((grid.features[1:], ~starts[1:]))
        before, after = as_rows((probs[:-1], probs[1:]))
        data = features, where(continues, before, tf.zeros_like(before)), after
        termination_key = random.fold(key, index + 2**16)
        model = _fit_termination(model, data, schedule.termination_steps, rate, termination_key)
        return model, totals + tf.stack(found)

    model, totals = repeat(one_round, (model, tf.zeros(2)), schedule.rounds)
    score, switches = tf.unstack(totals / tf.cast(schedule.rounds, tf.float32))
    return model, score, switches


def likeliest_skills(
    model: Mixture, rows: Rows, progress: Progress = ignore_progress
) -> np.ndarray:
    """Return the skill `[S]` with the highest smoothed probability at each step."""
    n = len(rows.starts)
    size = min(BLOCK, n)  # The last block wraps around, so that all have one shape.
    blocks = []
    for first in range(0, n, size):
        progress("labelling step", first, n, None)
        blocks.append(to_numpy(_hmm_terms(model, take(rows, np.arange(first, first + size) % n))))
    terms = concatenate(blocks)
    probs, _ = _smooth(model, *take((*terms, rows.starts), np.s_[:n, None]))
    probs = to_numpy(probs)[:, 0]
    return (probs if model.resample_prob else episode_means(probs, rows.starts)).argmax(-1)


def switch_predictability(model: Mixture, rows: Rows, skills: np.ndarray) -> float:
    """Return the mean termination probability at the switches in the first block of `skills`."""
    rows, skills = take((rows, skills), slice(BLOCK))
    _, resample_probs = to_numpy(_hmm_terms(model, rows))
    switches = np.flatnonzero((skills != np.roll(skills, 1)) & ~rows.starts)
    return float(resample_probs[switches, skills[switches - 1]].sum() / max(len(switches), 1))


@kernel
def _hmm_terms(model: Mixture, rows: Rows) -> tuple[Tensor, Tensor]:
    """Return log p(action

    features, skill) and the resampling probabilities, both `[S, K]`.
    """
    outputs = _outputs(model, rows.features)
    return _log_likelihoods(model, outputs, rows), _resample_probs(model, rows.features)


@kernel
def _smooth(
    model: Mixture, log_likelihoods: Tensor, resample_probs: Tensor, starts: Tensor
) -> tuple[Tensor, Tensor]:
    """Run `forward_backward` on two arrays `[T, B, K]`, restarting at `starts` `[T, B]`."""
    prior = tf.cast(model.active, tf.float32) / count(model.active)

    def predict(probs: Tensor, resample: Tensor) -> Tensor:
        return (1 - resample) * probs + prior * tf.reduce_sum(resample * probs, -1, keepdims=True)

    resample_probs = tf.where(starts[..., None], 1.0, resample_probs)
    log_likelihoods = tf.where(model.active, log_likelihoods, IMPOSSIBLE)
    return forward_backward(log_likelihoods, predict, resample_probs)


def _m_step(
    model: Mixture,
    rows: Rows,
    outputs: Tensor,
    probs: Tensor,
    steps: Tensor,
    rate: Tensor,
    key: Tensor,
) -> Mixture:
    """Fit `std` in closed form, and then the weights to skills sampled from `probs` `[S, K]`."""
    errors = tf.square(outputs[..., : rows.values.shape[1]] - rows.values[:, None])
    variance = tf.reduce_mean(tf.reduce_sum(probs[..., None] * errors, 1), 0)
    std = tf.where(steps > 0, tf.sqrt(variance + tf.square(model.floors)), model.std)
    model = model._replace(std=std)
    skills = random.categorical(random.fold(key, 0), tf.math.log(probs))

    def loss(weights: Tree, index: Tensor) -> Tensor:
        chosen = random.integers(random.fold(key, index + 1), [_MINIBATCH], skills.shape[0])
        batch, own = gather((rows, skills), chosen)
        predicted = _outputs(model._replace(weights=weights), batch.features, own)
        return -tf.reduce_mean(_log_likelihoods(model, predicted, batch))

    weights, moments, _ = minimize(loss, model.weights, model.moments, steps, rate)
    return model._replace(weights=weights, moments=moments)


def _fit_termination(
    model: Mixture, data: Tree, steps: Tensor, rate: Tensor, key: Tensor
) -> Mixture:
    """Fit the termination network to features `[S, F]` and two successive posteriors `[S, K]`."""
    n_active = count(model.active)

    def loss(termination: Tree, index: Tensor) -> Tensor:
        chosen = random.integers(random.fold(key, index), [_MINIBATCH], data[0].shape[0])
        features, before, after = gather(data, chosen)
        # Probability that a skill loses is a switch. Some resamples return the same skill.
        resampled = tf.minimum(tf.nn.relu(before - after) * n_active / (n_active - 1), before)
        logits = _log_odds(model._replace(termination=termination), features)
        return tf.reduce_mean(before * tf.nn.softplus(logits) - resampled * logits)

    weights, moments, _ = minimize(loss, model.termination, model.termination_moments, steps, rate)
    return model._replace(termination=weights, termination_moments=moments)


def _log_odds(model: Mixture, features: Tensor) -> Tensor:
    layers, last = model.termination
    shift = _LOGIT_GAIN * dense(last, hidden_layers(layers, features))
    return tf.math.log(model.resample_prob / (1 - model.resample_prob)) + shift


def _resample_probs(model: Mixture, features: Tensor) -> Tensor:
    """Return `[S, K]`. A floor lets a skill terminate even where it was never seen to."""
    return tf.maximum(tf.sigmoid(_log_odds(model, features)), 0.01 * model.resample_prob)


def _outputs(model: Mixture, features: Tensor, skills: Tensor = None) -> Tensor:
    """Return means and logits: `[S, K, O]` for all skills, or `[S, 1, O]` for `skills` `[S]`."""
    weights, size, n_skills = model.weights, features.shape[0], model.active.shape[0]
    shifts = weights["skill"]
    linear = tf.reshape(dense(weights["linear"], features), [size, n_skills, -1])
    if skills is not None:
        picked = tf.one_hot(skills, n_skills)
        shifts = tf.matmul(picked, shifts)[:, None]
        linear = tf.reduce_sum(picked[..., None] * linear, 1, keepdims=True)
    hidden = as_rows(tf.tanh(dense(weights["first"], features)[:, None] + shifts))
    shared = dense(weights["output"], tf.tanh(dense(weights["second"], hidden)))
    return tf.reshape(shared, linear.shape) + model.linear_gain * linear


def _log_likelihoods(model: Mixture, outputs: Tensor, rows: Rows) -> Tensor:
    """Return the log-likelihoods `[S, K]` of the actions under `outputs` `[S, K, O]`."""
    size, n_skills, n_outputs = outputs.shape
    n_values, n_choices = rows.values.shape[1], rows.choices.shape[1]
    means, logits = tf.split(as_rows(outputs), [n_values, n_outputs - n_values], 1)
    values, choices = (
        as_rows(tf.tile(x[:, None], [1, n_skills, 1])) for x in (rows.values, rows.choices)
    )
    total = Gaussian(means, tf.math.log(model.std)[None]).log_prob(values)
    if n_choices:
        logits = tf.reshape(_LOGIT_GAIN * logits, [size * n_skills, n_choices, -1])
        total += Categorical(logits).log_prob(choices)
    return tf.reshape(total, [size, n_skills])

"""The workflow level, which follows a demonstration and picks an action constraint at each step."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from hgail.algos.episodes import EpisodeView
from hgail.algos.likelihood import decisions_in
from hgail.core.adam import init_adam, minimize
from hgail.core.backend import Tensor, tf
from hgail.core.distributions import IMPOSSIBLE, Categorical
from hgail.core.kernel import kernel, part, unseen
from hgail.core.tensors import as_rows, masked_mean
from hgail.data.demonstrations import Demonstrations
from hgail.data.spec import EnvSpec
from hgail.data.tree import Tree, map_tree, take
from hgail.domains.miniwob.constraints import MAX_CONSTRAINTS, Constraint, allowed, constraints_met
from hgail.errors import InputError, require_number
from hgail.policies.context import Context
from hgail.policies.guide import Guide
from hgail.policies.schedulers import ConstantIntervalScheduler

EDGES = 2 * MAX_CONSTRAINTS  # A node's edges are its own step's constraints, then the next step's.
FREE = 0  # The node for following no workflow. Its one constraint matches nothing, so is ignored.
MAX_NODES = 2000
_SKIP_LOGIT = -2.0  # Skipping starts out unlikely, since most demonstrated steps are needed.


class Lattice(NamedTuple):
    """The workflow lattice, with the node `FREE`, a node per step and an edge per constraint."""

    constraints: np.ndarray  # [nodes, EDGES, 6]
    exists: np.ndarray  # [nodes, EDGES]
    leads_to: np.ndarray  # [nodes, EDGES]
    opens_for: np.ndarray  # [nodes]: the field names at a demonstration's first step, else -1.


def lattice_of(demos: Demonstrations | None) -> Lattice:
    nodes = 1 + (demos.n_steps if demos else 0)
    if nodes > MAX_NODES:
        raise InputError(
            f"The demonstrations have {nodes - 1:,} steps, but workflows are made from fewer than "
            f"{MAX_NODES:,}. Give --max_demos."
        )
    lattice = Lattice(
        np.zeros((nodes, EDGES, len(Constraint._fields)), np.int32),
        np.zeros((nodes, EDGES), bool),
        np.full((nodes, EDGES), FREE, np.int32),
        np.full(nodes, -1, np.int32),
    )
    lattice.exists[FREE, 0] = True
    if demos is None:
        return lattice
    seen, is_last = demos.observations, np.roll(demos.episode_starts, -1)
    lattice.opens_for[1 + demos.first_steps] = seen["goal"]["field_names"][demos.first_steps]
    for step, action in enumerate(demos.actions):
        met, node = constraints_met(take(seen["actions"]["items"], step), action), 1 + step
        own = node, slice(len(met))
        skipping = node - 1, slice(MAX_CONSTRAINTS, MAX_CONSTRAINTS + len(met))
        for edges in [own] if demos.episode_starts[step] else [own, skipping]:
            lattice.constraints[edges], lattice.exists[edges] = met, True
            lattice.leads_to[edges] = FREE if is_last[step] else node + 1
    return lattice


@part
class WorkflowPolicy(Guide):
    """Has one logit per edge. It never sees the page, so it cannot overfit the demonstrations.

    Its action is `node * EDGES + edge`. An episode follows a random demonstration with the same
    field names, or any if none has them. A fraction `free_share` of episodes follow none.
    """

    lattice: Lattice = Lattice(*[np.zeros(0)] * 4)
    free_share: float = 0.25

    def init(self, rng: np.random.Generator, action_statistics: Tree) -> Tree:
        logits = np.where(np.arange(EDGES) < MAX_CONSTRAINTS, 0, _SKIP_LOGIT) * self.lattice.exists
        return {"logits": logits.astype(np.float32)}

    def edge_log_probs(self, weights: Tree) -> Tensor:
        """Return the log-probabilities `[nodes, EDGES]` of each node's edges."""
        return Categorical(tf.where(self.lattice.exists, weights["logits"], IMPOSSIBLE)).log_probs()

    def step(self, weights: Tree, context: Context) -> tuple[Categorical, Tensor]:
        nodes, opens_for = self.lattice.exists.shape[0], self.lattice.opens_for
        fits = tf.equal(opens_for, context.observations["goal"]["field_names"][:, None])
        fits = tf.cast(tf.where(tf.reduce_any(fits, 1, True), fits, opens_for >= 0), tf.float32)
        opening = fits / tf.reduce_sum(fits, 1, True) * (1 - self.free_share)
        opening += self.free_share * tf.one_hot(FREE, nodes)
        leads_to = tf.reshape(self.lattice.leads_to, [-1])
        reached = tf.gather(leads_to, tf.maximum(context.previous, 0))
        at_node = tf.where(context.starts[:, None], opening, tf.one_hot(reached, nodes))
        at_node = tf.where(at_node > 0, tf.math.log(at_node), IMPOSSIBLE)
        logits = at_node[:, :, None] + self.edge_log_probs(weights)
        return Categorical(tf.reshape(logits, [-1, nodes * EDGES])), None

    def replay(self, weights: Tree, context: Context) -> Categorical:
        return self.step(weights, as_rows(context))[0]

    def allows(self, observations: Tree, choice: Tensor) -> Tensor:
        every = tf.reshape(self.lattice.constraints, [-1, len(Constraint._fields)])
        chosen = tf.gather(every, choice[:, None])
        return allowed(observations["actions"]["items"], chosen, tf)[:, 0]


def workflow_policy(
    spec: EnvSpec, demonstrations: Demonstrations | None, free_share: float = 0.25
) -> WorkflowPolicy:
    """Build the workflow level's policy from the demonstrations, for use in `--policy`."""
    require_number("free_share", free_share, 0, 1)
    lattice = lattice_of(demonstrations)
    return WorkflowPolicy(
        replace(spec, action_space=spaces.Discrete(lattice.exists.size)),
        scheduler=ConstantIntervalScheduler(1),
        lattice=lattice,
        free_share=float(free_share),
    )


@part
class WorkflowLearning:
    """REINFORCE on p(a) = Σ_z π(z) p(a | z), marginalised over the constraints z that allow a.

    p(a | z) is taken to be uniform over what z allows. The baseline is a node's running mean
    return.
    """

    env: Any = unseen()
    policy: WorkflowPolicy
    learning_rate: float = 0.2
    baseline_rate: float = 0.3

    view = "episodes"

    def __post_init__(self) -> None:
        if len(self.policy.lattice.exists) == 1:
            raise InputError(
                "Workflows are made from demonstrations, but there are none. Give "
                """--env_kwargs '{"data": "FOLDER"}' or --expert_filepath."""
            )

    def init(self, policy_weights: Tree, rng: np.random.Generator) -> dict[str, Tree]:
        baseline = np.zeros(len(self.policy.lattice.exists))
        return {"policy": policy_weights, "adam": init_adam(policy_weights), "baseline": baseline}

    def update(self, state: Tree, view: EpisodeView) -> tuple[Tree, dict[str, Tensor]]:
        if view.warming_up or not len(view.episodes.lengths):
            return state, {"Entropy": np.nan}
        column, owners = decisions_in(view.episodes, view.stack, view.depth)
        batch, returns = map_tree(lambda x: x[:, 0], column), view.episodes.returns[owners]
        nodes, baseline = batch.latents[0].value // EDGES, state["baseline"]
        guided = batch.valid & (nodes != FREE)
        probs = np.ones((len(nodes), EDGES), np.float32)
        probs[guided] = action_probs(
            take(batch.observations["actions"]["items"], guided),
            self.policy.lattice.constraints[nodes[guided]],
            batch.actions[guided],
        )
        advantages = guided * (returns - baseline[nodes])
        moved, entropy = self._step(
            state["policy"], state["adam"], nodes, probs, advantages.astype("f"), guided
        )
        visits = np.maximum(np.bincount(nodes, guided, len(baseline)), 1)
        change = self.baseline_rate * np.bincount(nodes, advantages, len(visits)) / visits
        return moved | {"baseline": baseline + change}, {"Entropy": entropy}

    @kernel
    def _step(
        self,
        weights: Tree,
        adam: Tree,
        nodes: Tensor,
        probs: Tensor,
        advantages: Tensor,
        guided: Tensor,
    ) -> tuple[Tree, Tensor]:
        def edges(weights: Tree) -> Tensor:
            return tf.gather(self.policy.edge_log_probs(weights), nodes)

        def loss(weights: Tree, _: Tensor) -> Tensor:
            marginal = tf.reduce_sum(tf.exp(edges(weights)) * probs, 1)
            return -tf.reduce_mean(advantages * tf.math.log(marginal + 1e-20))

        entropy = masked_mean(Categorical(edges(weights)).entropy(), guided)
        weights, adam, _ = minimize(loss, weights, adam, 1, self.learning_rate)
        return {"policy": weights, "adam": adam}, entropy


def action_probs(rows: Tree, constraints: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Return p(action | constraint), `[B, K]`. A constraint that allows nothing is ignored."""
    allows = allowed(rows, constraints)
    allows = np.where(allows.any(2, keepdims=True), allows, rows["tag"][:, None] > 0)
    return allows[np.arange(len(actions)), :, actions] / allows.sum(2)

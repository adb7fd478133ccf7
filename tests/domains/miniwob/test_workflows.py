import numpy as np
import pytest

from hgail import EnvSpec, Episodes, EpisodeView, InputError, Pointer, Policy
from hgail.data.tree import take
from hgail.domains.miniwob.constraints import (
    ANY_WORD,
    MAX_CONSTRAINTS,
    Constraint,
    allowed,
    constraints_met,
)
from hgail.domains.miniwob.observations import RELATIONS, WORDS, observation_space, relations, word
from hgail.domains.miniwob.recordings import read_demonstrations
from hgail.domains.miniwob.workflows import (
    EDGES,
    FREE,
    WorkflowLearning,
    action_probs,
    workflow_policy,
)
from hgail.policies.stack import Stack
from tests.domains.miniwob import forms

ROWS = forms.rows_of(forms.form())
SPEC = EnvSpec(observation_space(), Pointer(100, over="actions"))
TAG, TEXT, CONTAINS = map(WORDS.index, ("tag", "text", "contains"))
ROW = RELATIONS.index("same_row")
ANY_CLICK, NOTHING = Constraint(0, TAG, ANY_WORD), Constraint(0, TAG, word("video"))
BUTTON = Constraint(0, TAG, word("button"))


def test_the_relations_of_the_first_input():
    related = dict(zip(RELATIONS, relations(ROWS)[0, :, 1], strict=True))
    assert {name: np.flatnonzero(row).tolist() for name, row in related.items()} == {
        "itself": [1],
        "near": [0, 2],
        "same_row": [0],
        "same_column": [2, 4, 5],
        "same_parent": [0, 2, 5],
        "same_grandparent": [0, 2, 5],
    }


@pytest.mark.parametrize(
    ("constraint", "actions"),
    [
        (BUTTON, [5]),
        (Constraint(ANY_WORD, TAG, word("input_password")), [8, 9]),
        (Constraint(word("username"), TAG, ANY_WORD, ROW, TEXT, word("username")), [6]),
        (Constraint(0, TAG, ANY_WORD, ROW, CONTAINS, ANY_WORD), [3]),
    ],
)
def test_what_a_constraint_allows(constraint, actions):
    assert np.flatnonzero(allowed(ROWS, np.array([[constraint]]))).tolist() == actions


@pytest.mark.parametrize("action", range(10))
def test_every_derived_constraint_allows_its_action(action):
    met = constraints_met(take(ROWS, 0), action)
    assert 2 <= len(np.unique(met, axis=0)) == len(met) <= MAX_CONSTRAINTS
    assert allowed(ROWS, met[None])[0, :, action].all()


def test_an_actions_chance_under_each_constraint():
    constraints = np.array([[BUTTON, ANY_CLICK, NOTHING, Constraint(ANY_WORD, TAG, ANY_WORD)]])
    assert action_probs(ROWS, constraints, np.array([5]))[0] == pytest.approx([1, 1 / 6, 0.1, 0])


@pytest.fixture
def demos(package, tmp_path):
    forms.write_recording(tmp_path / "a.json")
    return read_demonstrations(tmp_path, "login-user", 1)


def test_an_edge_leads_to_the_next_step_or_skips_one(demos):
    lattice = workflow_policy(SPEC, demos).lattice
    reached = [set(to[real]) for to, real in zip(lattice.leads_to, lattice.exists, strict=True)]
    assert reached == [{FREE}, {2, 3}, {3, FREE}, {FREE}]
    np.testing.assert_array_equal(
        lattice.constraints[1, MAX_CONSTRAINTS:], lattice.constraints[2, :MAX_CONSTRAINTS]
    )


@pytest.mark.parametrize("rewarded", [1, -1])
def test_all_constraints_that_allow_an_action_share_its_credit(demos, rewarded):
    guide = workflow_policy(SPEC, demos)
    algo, stack = WorkflowLearning(None, guide), Stack((Policy(SPEC, guide), guide))
    before = algo.init(guide.init(None, None), None)
    first = take(demos.observations, slice(1))
    latent = {"value": np.array([EDGES]), "previous": np.array([-1]), "decided": np.array([True])}
    episodes = Episodes.of(first, np.array([9]), [1], [rewarded], [latent])
    after, _ = algo.update(before, EpisodeView(episodes, stack, 1, None, [], None))
    moved = rewarded * (np.asarray(after["policy"]["logits"]) - before["policy"]["logits"])[1]
    probs = action_probs(ROWS, guide.lattice.constraints[1:2], np.array([9]))[0]
    exact, against = (guide.lattice.exists[1] & (probs == p) for p in (1, 0))
    assert exact.sum() > 1 and (moved[exact] > 0).all()
    assert against.any() and (moved[against] < 0).all()


def test_workflows_need_demonstrations():
    with pytest.raises(InputError, match="made from demonstrations, but there are none"):
        WorkflowLearning(None, workflow_policy(SPEC, None))

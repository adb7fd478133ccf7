from types import SimpleNamespace

import numpy as np
import pytest

from hgail.core.batch import Batch
from hgail.hierarchy.closeness import alignment_costs
from hgail.runs.early_stopping import EarlyStopping, Trials, lead

DEMONSTRATION = np.array([[[0.0], [1.0], [2.0]]])
SPREAD = np.array([0.01, -0.01, 0.02, -0.02])


@pytest.mark.parametrize(
    ("episode", "cost"),
    [([0, 0, 1, 1, 2, 9], 0), ([0, 1], 3 / 6), ([2, 1, 0], 4 / 6), ([5], 22 / 6)],
    ids=["slow, then astray", "unfinished", "backwards", "elsewhere"],
)
def test_alignment_cost(episode, cost):
    found = alignment_costs(np.array(episode, float)[:, None], DEMONSTRATION)
    assert found == pytest.approx([cost])


def test_a_lead_is_in_standard_errors_of_the_paired_gaps():
    assert lead(np.array([10.0, 20.0]), np.array([11.0, 23.0])) == pytest.approx(2)


class Distance:
    step_limit = 4

    def __init__(self, floor):
        self.among_demonstrations = lambda: floor

    def __call__(self, observations):
        return observations.item()


def scripted_run(deterministic, training, floor=0.0, stops=True, starts=(), long_trial=False):
    """Iteration i has the policy i, and the distances in place i. Returns the last state."""
    trials = SimpleNamespace(margin=2.0, distance=Distance(floor))
    trials.play = lambda state: state.get("start", deterministic[state["itr"]]) + SPREAD
    trials.flow_starts = lambda state: (state | {"start": distance} for distance in starts)
    trials.wins_long_trial = lambda state, rival: long_trial
    stopping = EarlyStopping(trials, print, 0, stops, 1, interval=1, patience=3)
    state = {"itr": 0, "n_itr": len(training) - 1, "stopped": None, "normalizer": None}
    state, _ = stopping.init(
        state | {"levels": [{"algo": {"policy": 0}}]}, np.full(4, deterministic[0])
    )
    one = np.ones((1, 1), bool)
    while not state["stopped"] and state["itr"] < state["n_itr"]:
        itr = state["itr"] + 1
        batch = Batch(training[itr] * one, None, None, None, None, one, ~one, one, 0 * one)
        state, _ = stopping.update(
            state, state | {"itr": itr, "levels": [{"algo": {"policy": itr}}]}, batch
        )
    return state.get("start", state["itr"]), state["levels"][0]["algo"]["policy"]


def test_a_ruined_policy_is_dropped_and_the_run_stops():
    assert scripted_run([1, 2, 3, 3, 3, 3, 3, 3], [1] * 8) == (4, 0)


def test_a_run_of_a_given_length_goes_on_and_still_ends_with_the_closest_policy():
    assert scripted_run([1, 0.5, 0.8, 3, 3, 3, 3, 3], [1] * 8, stops=False) == (7, 1)


def test_a_lead_within_chance_does_not_replace_the_clone():
    assert scripted_run([1, 0.995, 0.995], [1] * 3) == (2, 0)


def test_a_long_trial_can_show_a_small_lead_but_not_save_a_ruined_policy():
    assert scripted_run([1, 0.995, 0.995], [1] * 3, long_trial=True) == (2, 2)
    assert scripted_run([1, 2, 2], [1] * 3, long_trial=True) == (2, 0)


@pytest.mark.parametrize(("floor", "start"), [(0, 0.3), (0.5, 0.55)])
def test_the_flow_takes_its_closest_start_or_the_first_that_is_close_enough(floor, start):
    assert scripted_run([1, 1], [1, 1], floor, starts=[2, 0.55, 0.3, 0.8])[0] == start


def test_a_clone_that_is_close_enough_stops_the_run_at_once_with_no_further_trial():
    assert scripted_run([1], [1] * 9, floor=1) == (1, 0)


def test_progress_in_training_keeps_a_run_going():
    assert scripted_run([1] * 7 + [0.5], 0.9 ** np.arange(8)) == (7, 7)


def test_a_run_stops_once_it_is_as_close_as_the_demonstrator():
    assert scripted_run([1, 0.8, 0.5, 0.4, 0.3], 0.9 ** np.arange(5), floor=0.5) == (2, 2)


def test_a_clone_that_is_as_close_as_the_demonstrator_is_never_replaced():
    assert scripted_run([1, 0.5, 0.4], [1] * 3, floor=0.95, stops=False) == (2, 0)


@pytest.mark.parametrize(("limit", "chosen"), [(1, 0.5), (0.2, 0.125), (0, 0.0625)])
def test_the_noise_is_the_largest_that_does_no_harm(limit, chosen):
    def play(state, deterministic):
        log_std = state["levels"][0]["algo"]["policy"]["head"]["log_std"]
        return SPREAD + (np.exp(log_std) > limit)

    trials = Trials(None, None, 0)
    trials.play = play
    level = {"algo": {"policy": {"head": {"log_std": np.zeros(1)}}}}
    state = {"levels": [level], "normalizer": None}
    assert trials.bearable_noise(state, np.zeros(4)) == chosen

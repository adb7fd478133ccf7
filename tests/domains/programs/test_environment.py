import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import hgail
from hgail.data.tree import leaves
from hgail.domains.programs.environment import Programs
from hgail.domains.programs.questions import Question
from hgail.domains.programs.tables import Table

LOOKUP = "(filter_eq all_rows wasps team) (hop v0 city)"


def test_it_is_a_gymnasium_environment():
    check_env(hgail.make_env("hgail/Programs-v0").unwrapped)


def test_a_program_becomes_a_trajectory_that_is_rewarded_at_its_end(ask):
    env = Programs()
    right = env.trajectory(LOOKUP, ask("where are the wasps?", "Oslo"))
    assert right.rewards.tolist() == [0] * 6 + [1]
    assert right.observations["action_mask"]["items"][range(7), right.actions].all()
    assert env.render().splitlines() == [
        "question: where are the wasps?",
        'program:  (filter_eq all_rows "wasps" "Team") (hop v0 "City")',
        "result:   Oslo",
        "answer:   Oslo",
    ]
    assert not env.trajectory(LOOKUP, ask("where are the wasps?", "Bern")).rewards.any()


def test_a_masked_token_terminates_the_episode_with_no_reward():
    env = Programs()
    masked = np.argmin(env.reset(seed=0)[0]["action_mask"])
    assert env.step(masked)[1:] == (0, True, False, {"is_success": False})


def test_neither_the_answer_nor_any_name_is_observed():
    def seen(team, points, answer):
        table = Table(["Club", points], [[team, "3"], ["Other", "5"]])
        question = Question(f"how many {points} has {team}?", table, answer)
        program = f'(filter_eq all_rows "{team}" club) (hop v0 {points})'
        return leaves(Programs().trajectory(program, question).observations)

    np.testing.assert_equal(seen("Wasps", "Goals", "3"), seen("Herons", "Caps", "5"))


def test_evaluation_has_other_tables():
    training = hgail.make_env("hgail/Programs-v0", {"n_questions": 5})
    envs = training.unwrapped, training.for_evaluation().unwrapped, Programs(None, "all", 5)
    train, test, both = ([e.start(i).question for i in range(e.n_questions)] for e in envs)
    assert train + test == both and len({q.text + q.table.header[0] for q in both}) == 10


@pytest.mark.parametrize(
    "kwargs", [{"split": "dev"}, {"max_statements": 9}, {"n_questions": 0}, {"data": "nowhere"}]
)
def test_bad_arguments_are_refused(kwargs):
    with pytest.raises(hgail.InputError, match=str(*kwargs.values())):
        Programs(**kwargs)

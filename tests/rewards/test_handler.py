import numpy as np

from hgail import Reward, RewardHandler, Term


def test_rewards_are_clipped_then_weighted_and_ramped_and_left_as_they_were():
    terms = {"environment": Term(2.0), "critic": Term(-1.0, ramp=4, start_itr=2, end_itr=9)}
    handler = RewardHandler(terms, clip=3.0)
    rewards = {
        "environment": Reward(np.float32([1, 5])),
        "critic": Reward(np.float32([-8, 2]), 2.0),
    }

    def total(itr):
        steps, after_ending, _ = handler.mix(rewards, itr).total()
        return [*steps.numpy(), float(after_ending)]

    assert total(1) == total(9) == [2, 6, 0]
    assert total(4) == [2 + 1.5, 6 - 1, -1]
    assert total(8) == [2 + 3, 6 - 2, -2]
    assert rewards["critic"].steps.tolist() == [-8, 2]


def test_cloning_boost_follows_the_best_evidence_among_the_rewards_that_count():
    handler = RewardHandler({"critic": Term(), "environment": Term(start_itr=5)})

    def cloning_boost(evidence, itr):
        rewards = {"critic": Reward(0.0, evidence=evidence), "environment": Reward(0.0)}
        return float(handler.mix(rewards, itr).cloning_boost())

    assert cloning_boost(1.0, 0) == 1 and cloning_boost(0.25, 0) == 4
    assert np.isclose(cloning_boost(0.0, 0), 30)
    assert cloning_boost(0.0, 5) == 1

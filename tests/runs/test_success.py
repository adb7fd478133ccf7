import numpy as np

import hgail
from tests.toys import SMALL, Counter


class Passing(Counter):
    """Every episode is at the goal in its second step. Only every other episode stays there."""

    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes, self.time = self.episodes + 1, 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        success = self.time == 2 or (self.time > 2 and self.episodes % 2 == 0)
        return np.zeros(1, np.float32), 0.0, self.time == 4, False, {"is_success": success}


def test_success_at_any_step_and_at_the_last_are_both_reported(tmp_path):
    run = hgail.train(env=Passing, method="random", n_itr=1, exp_dir=tmp_path, **SMALL)
    for report in (run.progress.iloc[0], hgail.evaluate(run, 40)):
        assert (report["success_rate"], report["final_success_rate"]) == (1, 0.5)

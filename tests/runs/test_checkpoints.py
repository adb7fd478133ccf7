from collections import Counter, defaultdict, deque

import numpy as np
import pytest

from hgail.errors import RunError
from hgail.runs.checkpoints import Checkpoints, like


def resumed(folder, state, first=None):
    Checkpoints(folder).write({"itr": 1, "own": state}, keep=1)
    return like(first, Checkpoints(folder).read()["own"])


def test_a_numpy_number_comes_back_as_one_and_so_is_not_altered_in_place(tmp_path):
    total = before = resumed(tmp_path, np.float32(1))
    total += 2
    assert (total - before, type(total)) == (2, np.float32)


@pytest.mark.parametrize("first", [Counter(), defaultdict(int)])
def test_a_table_of_counts_comes_back_as_one(tmp_path, first):
    counts = first.copy()
    counts[np.int64(1), 2] += 3
    counts = resumed(tmp_path, counts, first)
    assert (counts[1, 2], counts["unseen"], type(counts), first) == (3, 0, type(first), {})


@pytest.mark.parametrize(
    ("state", "message"), [(deque([1.0], 5), "a deque"), ({b"seen": 1}, "a key of type bytes")]
)
def test_a_state_that_would_not_come_back_is_refused(tmp_path, state, message):
    with pytest.raises(RunError, match=message):
        resumed(tmp_path, state)

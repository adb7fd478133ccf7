import numpy as np
from gymnasium import spaces

from hgail.skills.features import as_features, as_targets, by_frequency, noise_floors

BOX = spaces.Box(-np.inf, np.inf, (3,))


def test_a_constant_column_is_dropped_and_a_binary_one_counts_for_little():
    actions = np.float32([[0.1, 7, -1], [0.5, 7, 1], [0.9, 7, 1]])
    targets = as_targets(BOX, actions)
    np.testing.assert_allclose(targets.values[:, 0], [-(1.5**0.5), 0, 1.5**0.5], atol=1e-6)
    np.testing.assert_allclose(targets.floors, [0.1, 2.0])


def test_binary_columns_count_in_full_when_there_is_nothing_else():
    np.testing.assert_allclose(noise_floors(np.float32([[1, 7], [-1, 7], [1, 7]])), [0.1, 0.1])


def test_nested_actions_split_into_values_and_choices():
    space = spaces.Dict(move=BOX, tool=spaces.MultiDiscrete([9, 2]))
    actions = {"move": np.eye(3, dtype="f"), "tool": np.int32([[8, 1], [2, 1], [2, 1]])}
    targets = as_targets(space, actions)
    assert targets.values.shape == (3, 3)
    assert (targets.choices.tolist(), targets.n_values) == ([[1], [0], [0]], 2)


def test_features_are_standardised_or_one_hot():
    space = spaces.Tuple((spaces.Box(0, 2000, (1,)), spaces.Discrete(3, start=-7)))
    features = as_features(space, (np.float32([[999], [1001]]), np.int32([-7, -5])))
    assert features.tolist() == [[-1, 1, 0], [1, 0, 1]]


def test_images_are_reduced_to_what_varies():
    images, sides = np.zeros((40, 20, 20, 3), np.uint8), np.arange(40) % 2
    images[sides == 1, :, :10] = 255
    features = as_features(spaces.Box(0, 255, (20, 20, 3), np.uint8), images)
    assert features.shape == (40, 1)
    assert abs(np.corrcoef(features[:, 0], sides)[0, 1]) > 0.999


def test_values_are_renamed_from_the_commonest():
    assert by_frequency(np.array([5, 9, 9, 2, 9, 2])).tolist() == [2, 0, 0, 1, 0, 1]

import numpy as np
import pytest
from gymnasium import spaces
from scipy.special import expit

from hgail import InputError, padded
from hgail.core.encoders import lstm_encoder
from hgail.core.program import to_tensors
from tests.toys import in_graph

TOKENS = spaces.Sequence(spaces.Discrete(5))


def test_its_features_are_the_mean_and_the_maximum_of_the_outputs_before_the_padding():
    encoder = lstm_encoder(TOKENS, embedding=2, size=3)
    weights = encoder.init(np.random.default_rng(0))
    output, cell, outputs = np.zeros(3), np.zeros(3), []
    for token in (4, 1, 1):
        seen = np.append(weights["token"][token], output)
        write, keep, show, new = (seen @ gate["w"] for gate in weights["gates"])
        cell = expit(keep) * cell + expit(write) * np.tanh(new)
        outputs.append(output := expit(show) * np.tanh(cell))

    inputs = to_tensors((weights, padded(TOKENS, [(4, 1, 1), ()])))
    features = in_graph(lambda: encoder(*inputs))
    expected = [np.append(np.mean(outputs, 0), np.max(outputs, 0)), np.zeros(6)]
    np.testing.assert_allclose(features, expected, atol=1e-6)
    alone = to_tensors((weights, padded(TOKENS, [(4, 1, 1)])))
    np.testing.assert_allclose(in_graph(lambda: encoder(*alone)), expected[:1], atol=1e-6)


def test_an_observation_with_no_tokens_is_refused():
    with pytest.raises(InputError, match="--memory_size"):
        lstm_encoder(spaces.Dict(x=spaces.Box(0, 1, (2,))))

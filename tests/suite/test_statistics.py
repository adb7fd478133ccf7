import numpy as np
import pytest

from hgail.suite.statistics import Average, trailing_mean


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    values = np.array([[1000.0, 3, 1, 5, -50, 2, 4, 6]]).T
    assert Average("iqm").of(values).center == pytest.approx([3.5])
    assert Average("mean").of(values).center == pytest.approx([971 / 8])


def test_each_point_uses_the_seeds_that_it_has():
    estimate = Average().of(np.array([[1.0, np.nan, np.nan], [3.0, 7.0, np.nan]]))
    np.testing.assert_equal(
        tuple(estimate), ([2, 7, np.nan], [1, np.nan, np.nan], [3, np.nan, np.nan], [2, 1, 0])
    )


@pytest.mark.parametrize(("statistic", "trimmed"), [("mean", 0), ("iqm", 5)])
@pytest.mark.parametrize("confidence", [0.95, 0.5])
def test_the_interval_matches_plain_resampling(statistic, trimmed, confidence):
    rng = np.random.default_rng(1)
    values = rng.exponential(size=20)
    resamples = np.sort(rng.choice(values, (20_000, 20)))[:, trimmed : 20 - trimmed]
    low, high = np.quantile(resamples.mean(axis=1), [0.5 - confidence / 2, 0.5 + confidence / 2])
    estimate = Average(statistic, confidence).of(values[:, None])
    assert [*estimate.low, *estimate.high] == pytest.approx([low, high], abs=0.08 * (high - low))


def test_smoothing_looks_only_backwards_and_recovers_from_a_huge_value():
    assert trailing_mean(np.array([3.0, 5, 10, 0]), 3).tolist() == [3, 4, 6, 5]
    assert trailing_mean(np.array([2.0, 4]), 10**12).tolist() == [2, 3]
    assert trailing_mean(np.array([1e30, 1, 3]), 2)[-1] == 2


@pytest.mark.parametrize(("confidence", "fewest"), [(0.95, 6), (0.75, 3), (0.99, 8)])
def test_too_few_seeds_for_an_interval_give_their_range_and_say_so(confidence, fewest):
    average, seeds = Average(confidence=confidence), np.arange(fewest + 2.0)[:, None]
    assert f"their range if fewer than {fewest}" in str(average)
    few, enough = average.of(seeds[: fewest - 1]), average.of(seeds)
    assert (few.low.item(), few.high.item()) == (0, fewest - 2)
    assert 0 < enough.low.item() < enough.high.item() < fewest + 1

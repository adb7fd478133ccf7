import numpy as np
import pytest

from hgail.data import motion

STEPS = np.arange(4000) % 100
RNG = np.random.default_rng


def smooth(seed, memory=0.9, size=2):
    noise, values = RNG(seed).normal(size=(len(STEPS), size)), np.zeros((len(STEPS), size))
    for t in range(1, len(STEPS)):
        values[t] = memory * values[t - 1] + noise[t]
    return values


def integrated(velocities):
    return (velocities.reshape(-1, 100, 2).cumsum(1) - velocities.reshape(-1, 100, 2)).reshape(
        -1, 2
    )


@pytest.mark.parametrize("unit", [1e-4, 1, 500])
def test_sensor_noise_is_found_in_any_unit(unit):
    ramp, noise = STEPS / 100, RNG(0).normal(0, 0.02, len(STEPS))
    found = motion.sensor_noise(unit * np.column_stack([ramp, ramp + noise, noise]), STEPS)
    np.testing.assert_allclose(found / unit, [0, 0.02, 0.02], atol=1e-3)


def test_columns_that_are_all_drawn_afresh_are_signal():
    assert not motion.sensor_noise(RNG(0).normal(size=(len(STEPS), 3)), STEPS).any()


def test_an_angle_wraps_and_its_wraps_are_neither_noise_nor_movement():
    turning, switch = (0.2 * STEPS) % (2 * np.pi), 6.0 * (STEPS % 7 < 3) - 3.0 * (STEPS % 7 == 2)
    columns = np.column_stack([turning, STEPS / 20, 100 * turning, switch])
    assert motion.angles(columns, STEPS).tolist() == [True, False, False, False]
    assert motion.sensor_noise(columns, STEPS)[0] == pytest.approx(0, abs=1e-9)
    assert motion.movement(columns, STEPS, 3)[:2] == pytest.approx([0.6, 0.15])


def test_a_gait_is_not_slow():
    assert not motion.is_slow(np.sin(STEPS[:, None] * [0.5, 0.7]), STEPS)
    assert motion.is_slow(np.sin(STEPS[:, None] * [0.05, 0.07]), STEPS)


@pytest.mark.parametrize(("memory", "time"), [(0.0, 1), (0.7, 5)])  # 0.7⁴ = 0.24, 0.7⁵ = 0.17
def test_errors_last_as_long_as_the_demonstrators_noise(memory, time):
    columns, noise = RNG(1).normal(size=(len(STEPS), 2)), smooth(2, memory)
    errors = motion.action_errors(columns, 2 * columns + noise / noise.std(0), STEPS)
    assert errors.correlation_time == time
    assert errors.share == pytest.approx(1 / 5, abs=0.02)


def test_a_deterministic_switch_is_not_ambiguous():
    columns = smooth(3)
    errors = motion.action_errors(columns, np.sign(columns), STEPS)
    assert errors.share > 0.05 and errors.ambiguity == 0


def test_position_commands_are_told_from_velocity_commands():
    velocities = smooth(4)
    positions = integrated(velocities)
    slopes = motion.position_map(positions, 3 * (positions + velocities)[:, ::-1], STEPS)
    np.testing.assert_allclose(slopes, [[0, 3], [3, 0]], atol=0.1)
    measured = np.hstack([positions, velocities])
    assert not motion.position_map(measured, velocities, STEPS).any()


def test_only_positions_keep_the_effect_of_a_velocity():
    velocities = smooth(5)
    columns = np.hstack([0.1 * integrated(velocities), np.roll(velocities, 1, 0), smooth(6)])
    effects = motion.lasting_effects(columns, velocities, STEPS, 8)
    np.testing.assert_allclose(effects, np.pad(0.8 * np.eye(2), [(0, 4), (0, 0)]), atol=1e-6)

"""The Intelligent Driver Model (Treiber, Hennecke and Helbing, 2000), with lane keeping."""

from typing import Any, NamedTuple

from hgail.domains.driving.motion import MIN_HEADING_SPEED


class IDM(NamedTuple):
    """The model's parameters. Methods take the array library, NumPy or TensorFlow, as `xp`."""

    desired_speed: Any = 30.0
    time_headway: Any = 1.2
    minimum_gap: Any = 2.0
    max_acceleration: Any = 1.2
    comfortable_deceleration: Any = 2.0

    def acceleration(self, speed: Any, gap: Any, range_rate: Any, xp: Any) -> Any:
        """Return a (1 - (v / v₀)⁴ - (s* / s)²), where s* = s₀ + max(0, v T + v Δv / 2√(ab))."""
        closing = -range_rate / (2 * xp.sqrt(self.max_acceleration * self.comfortable_deceleration))
        wanted = self.minimum_gap + xp.maximum(speed * (self.time_headway + closing), 0.0)
        crowding = xp.square(wanted / xp.maximum(gap, 0.1))
        return self.max_acceleration * (1 - (speed / self.desired_speed) ** 4 - crowding)

    @staticmethod
    def turn_rate(speed: Any, lane_offset: Any, heading: Any, xp: Any) -> Any:
        """Steer towards the lane's centre with a proportional-derivative controller."""
        return -0.15 * lane_offset / xp.maximum(speed, MIN_HEADING_SPEED) - 0.8 * heading

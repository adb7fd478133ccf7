"""Lane centre lines in NGSIM.jl's layout, in feet: for each, a name, a count, and rows of x y."""

from typing import IO

import numpy as np

from hgail.domains.driving.roads import LANE_WIDTH
from hgail.errors import InputError

FOOT = 0.3048


def read(stream: IO[bytes]) -> list[np.ndarray]:
    """Read NGSIM.jl's centre lines, given in feet, as `[P, 3]` in metres: x, y and half width."""
    head, *blocks = " ".join(stream.read().decode("utf-8-sig").split()).split(" CENTERLINE ")
    if not blocks or head != f"CENTERLINES {len(blocks)}":
        raise InputError(
            f"it begins {head[:40]!r} and has {len(blocks)} lines. A roadway begins with the word "
            "CENTERLINES and their number, and each of them with the word CENTERLINE."
        )
    lanes = []
    for block in blocks:
        name, count, *words = block.split()
        numbers = np.array(words, float)
        if len(numbers) != 2 * int(count) or len(numbers) < 4 or not np.isfinite(numbers).all():
            raise InputError(f"{name} should have {count} points, each two finite numbers.")
        points = FOOT * numbers.reshape(-1, 2)
        lanes.append(np.column_stack([points, np.full(len(points), LANE_WIDTH / 2)]))
    return lanes

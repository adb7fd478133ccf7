"""Measures how closely the derived actions, replayed open loop, follow the smoothed tracks."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from hgail.data.tree import take
from hgail.domains.driving.motion import move
from hgail.domains.driving.readers import read_scenes
from hgail.domains.driving.scenes import ages, bounds_of
from hgail.domains.driving.tracks import derive_actions, smooth_positions

STEPS = 50


def replay(data: Path) -> dict:
    """Replay from every frame for up to 5 s, and score each track by its worst error."""
    scenes = read_scenes(str(data))
    lengths = np.concatenate([bounds_of(scene.track)[1] for scene in scenes])
    recorded = np.concatenate([scene.position for scene in scenes])
    smooth = smooth_positions(recorded, lengths)
    pose, actions = derive_actions(smooth, lengths)
    left, worst = np.repeat(lengths, lengths) - 1 - ages(lengths), np.zeros(len(smooth))
    starts = np.arange(len(smooth))
    for step in range(STEPS):
        starts, pose = take((starts, pose), left[starts] > step)
        pose = move(pose, actions[starts + step], np)
        errors = np.linalg.norm(np.column_stack(pose[:2]) - smooth[starts + step + 1], axis=1)
        worst[starts] = np.maximum(worst[starts], errors)
    by_track = np.maximum.reduceat(worst, np.cumsum(lengths) - lengths)
    return {
        "data": data.name,
        "tracks": len(lengths),
        "share_within_half_a_metre": (by_track <= 0.5).mean(),
        "error_99th_percentile": np.percentile(by_track, 99),
        "worst_error": by_track.max(),
        "smoothing_rms": np.sqrt(np.square(smooth - recorded).sum(1).mean()),
    }


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, nargs="+", help="files or folders of recordings")
parser.add_argument("--out", type=Path, default=Path("results"), help="the table's folder")
args = parser.parse_args()
table = pd.DataFrame(map(replay, args.data))
table.to_csv(args.out / "driving_replay.csv", index=False, float_format="%.4g")
print(table.to_string(index=False))

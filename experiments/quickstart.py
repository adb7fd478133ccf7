"""Record unlabelled demonstrations, train hgail on them with its defaults, and draw its skills."""

import argparse
from pathlib import Path

import hgail
from hgail.envs.experts import record
from hgail.suite.plot import plot_runs
from hgail.suite.skill_paths import plot_skills
from hgail.suite.timelines import write_segments

ENV = "hgail/Goals-v0"

parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to hgail train.")
parser.add_argument("--exp_dir", type=Path, default=Path("runs/quickstart"), help="for the runs")
args, flags = parser.parse_known_args()

demos, _ = record(ENV, n_episodes=50)  # The expert's goal labels are discarded.
print(f"A point that heads for one of four hidden goals: {demos}")
options = hgail.parse_args(
    ["--env", ENV, "--method", "hgail", "--exp_dir", str(args.exp_dir), *flags]
)
run = hgail.train(options, demonstrations=demos)

print(write_segments(run, run.path / "segments.csv", run.path / "segments.png").summary())
plot_runs([run], out=run.path / "learning_curve.png", smooth=10)
plot_skills([run], run.path / "skills.png")
print(f"The learning curve:          {run.path / 'learning_curve.png'}")
print(f"The segmentation:            {run.path / 'segments.png'}")
print(f"The skills that were found:  {run.path / 'skills.png'}")

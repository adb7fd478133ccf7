#!/usr/bin/env bash
# A worked sweep: 3 step sizes by 8 seeds on Pendulum, a ranked table and a figure.
# Stop it at any moment, and run it again to go on. Arguments go to hgail sweep.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
folder="${EXP_DIR:-runs}"
hgail sweep experiments/configs/step_sizes.toml "$@" --exp_dir "$folder" --exp_name step_sizes
hgail plot "$folder/step_sizes" --smooth 3 --out "$folder/step_sizes/curves.png"

#!/usr/bin/env bash
# Builds a wheel, installs it with no extras into an empty environment outside the checkout, and runs
# the main job there.
#   ./run_scripts/check_wheel.sh          the wheel, of the files that git tracks
#   ./run_scripts/check_wheel.sh git      the last commit, through a git URL
# PYTHON names the interpreter. The script needs uv, which run_scripts/setup.sh installs.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH VIRTUAL_ENV TF_CPP_MIN_LOG_LEVEL TF_ENABLE_ONEDNN_OPTS
export HGAIL_CACHE="${HGAIL_CACHE-$scratch/kernels}"
# The job is tiny, so optimised machine code would only take longer to make.
export XLA_FLAGS="--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
cd "$scratch"

uv venv --quiet --python "${PYTHON:-$(cat "$root/.python-version")}" env
if [ "${1:-}" = git ]; then
  package="git+file://$root"
else
  # From a copy, since setuptools would pack whatever an earlier build left in the checkout.
  mkdir source
  git -C "$root" ls-files -z | tar -C "$root" --null --files-from - -c | tar -C source -x
  uv build --quiet --python env --wheel --out-dir . source
  package="$(echo ./hgail-*.whl)"
  packed="$(env/bin/python -m zipfile --list "$package" | grep -o '^hgail/[^ ]*' | sort)"
  diff <(echo "$packed") <(git -C "$root" ls-files hgail | sort)
fi
uv pip install --quiet --python env --constraint "$root/constraints.txt" "$package"
source env/bin/activate

python - <<'PYTHON'
import numpy as np

rng = np.random.default_rng(0)
pushes = np.repeat(rng.choice([-1.0, 1.0], 20), 10)[:, None] + rng.normal(0, 0.1, (200, 1))
seen, starts = rng.uniform(-1, 1, (200, 3)), np.arange(200) % 50 == 0
np.savez("demos.npz", observations=seen, actions=pushes, episode_starts=starts)
PYTHON

# Whatever a quiet command writes to standard error is noise.
silently() {
  if ! "$@" >/dev/null 2>stderr.txt || grep -v '^Wrote ' stderr.txt >/dev/null; then
    echo "Failed, or was not silent: $*" >&2
    cat stderr.txt >&2
    exit 1
  fi
}
silently hgail inspect demos.npz --env Pendulum-v1
silently hgail train --env Pendulum-v1 --expert_filepath demos.npz --exp_name mine --quiet \
  --n_itr 2 --batch_size 64 --max_path_length 4 --latent_dim 2 --skill_starts 1 --bc_epochs 1
silently hgail evaluate runs/mine --n_traj 2
silently hgail segment runs/mine --out skills.csv
silently hgail plot runs/mine --out curves.png
test -s skills.csv -a -s curves.png
echo "$(hgail --version) works from $package, on $(python --version)."

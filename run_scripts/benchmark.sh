#!/usr/bin/env bash
# Times hgail beside its peers, each in an environment of its own, and writes results/speed*.csv.
#   ./run_scripts/benchmark.sh DEMOS.npz [JOB ...]
# DEMOS.npz is imitation's Pendulum rollouts. It takes about 40 minutes, on an idle machine.
set -euo pipefail
if [ ! -f "${1:-}" ]; then
  sed -n '2,4s/^# //p' "$0" >&2
  exit 2
fi
demonstrations="$(realpath "$1")"
shift
EXTRAS=mujoco
source "$(dirname "$0")/setup.sh"
export HGAIL_PEERS="${HGAIL_PEERS:-$PWD/.peers}"

install() {
  local home="$HGAIL_PEERS/$1"
  shift
  [ -f "$home/installed" ] && return
  python -m venv "$home"
  "$home/bin/pip" install --quiet "$@"
  touch "$home/installed"
}
install sb3 torch==2.13.0 sb3-contrib "gymnasium[mujoco]" imageio
install imitation torch==2.13.0 imitation==1.0.1 "setuptools<81"
install rejax rejax gymnax==0.0.9  # Later ones return a value more from a step than rejax takes.

python -m benchmarks.peers "$demonstrations" "$@"
[ $# -gt 0 ] || python -m benchmarks.alone "$demonstrations"

#!/usr/bin/env bash
# Remakes a table or figure in results/:  ./run_scripts/reproduce.sh NAME
# NAME is a file there, with or without its ending. HGAIL_TEST_DATA names the public data's folder.
set -euo pipefail
results="$(dirname "$0")/../results"
name="$(basename "${1:-?}")"
name="${name%.*}"
if [ $# -ne 1 ] || ! ls "$results/$name".* >/dev/null 2>&1; then
  echo "Name one of:" $(ls "$results" | sed 's/\.[a-z]*$//' | sort -u) >&2
  exit 2
fi
EXTRAS=all,pusht
source "$(dirname "$0")/setup.sh"
runs="$(mktemp -d)"
trap 'rm -rf "$runs"' EXIT

experiment() { python "experiments/$1.py" "${@:2}"; }
stress() { python "stress/$1.py" "${@:2}"; }
needs() { data="${HGAIL_TEST_DATA:?must name the folder of public data sets}/$1"; }

case "$name" in
  bandit | conversation | hrl_skills | hrl_tasks | hrl_transfer | milp)
    experiment "$name" --exp_dir "$runs" ;;
  skills_circles | skills_frozen | skills_goals | skills_segmenting)
    experiment "$name" --exp_dir "$runs" ;;
  edges | kills | limits) stress "$name" ;;
  combinations) stress combinations --again ;;
  robots | departures) experiment "$name" ;;
  kitchen)
    needs kitchen-orders
    hgail train --env gymnasium_robotics:FrankaKitchen-v1 --expert_filepath "$data/demos.npz" \
      --exp_dir "$runs" --exp_name kitchen
    experiment kitchen_film "$runs/kitchen" ;;
  returns) experiment returns ;;
  returns_*) experiment returns "${name#returns_}" ;;
  skills)
    experiment quickstart --exp_dir "$runs"
    cp "$runs"/*/skills.png results/ ;;
  skills_robot_reach) experiment skills_segmenting --cases robot_reach --exp_dir "$runs" ;;
  sweep | sweep_interruptions) stress interrupted_sweep ;;
  textworld_* | dqn_and_bonus) experiment text_games --tables "$name" --exp_dir "$runs" ;;
  webnav) needs wikispeedia && experiment webnav --data "$data" --exp_dir "$runs" ;;
  programs) needs wikitablequestions && experiment programs --data "$data" --exp_dir "$runs" ;;
  miniwob_10_demos)
    needs miniwob-demos
    experiment miniwob_forms --data "$data" --seeds 2 --exp_dir "$runs" ;;
  miniwob_1_demos)
    needs miniwob-demos
    experiment miniwob_forms --data "$data" --seeds 2 --exp_dir "$runs" \
      --tasks click-checkboxes --max_demos 1 ;;
  milp_transfer)
    needs miplib3
    experiment milp --exp_dir "$runs"
    experiment milp_transfer "$runs"/milp_graph_* --data "$data" ;;
  driving_us101 | driving_skills)
    needs ngsim-us101-scenes
    experiment driving_forecasts us101 --data "$data" --exp_dir "$runs"
    experiment driving_skills "$runs/us101-hgail-critic-penalty-tracking-0" ;;
  driving_i80)
    needs ngsim-i80-lane1
    experiment driving_forecasts i80 --cases headline --alone --data "$data" --exp_dir "$runs" ;;
  driving_replay) needs ngsim && experiment driving_replay "$data-us101-scenes" "$data-i80-lane1" ;;
  driving_speed) needs ngsim-us101-scenes && python benchmarks/driving.py --data "$data" ;;
  speed_*) needs imitation-rollouts && ./run_scripts/benchmark.sh "$data/pendulum.npz" ;;
  *)
    echo "No script is known to make results/$name." >&2
    exit 1 ;;
esac

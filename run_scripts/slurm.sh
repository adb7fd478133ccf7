#!/usr/bin/env bash
#SBATCH --job-name=hgail-sweep
#SBATCH --array=0-23
#SBATCH --cpus-per-task=1
#SBATCH --mem=2G
#SBATCH --time=00:30:00
#SBATCH --requeue
#SBATCH --open-mode=append
#
# One trial of a sweep for each job of an array. From the repository:
#
#   bash -c 'source run_scripts/setup.sh'    # Once, so that the jobs don't all install at a time.
#   sbatch run_scripts/slurm.sh
#   sbatch --array=0-59 run_scripts/slurm.sh my_sweep.toml --exp_dir /scratch/runs
#
# `hgail sweep ... --dry_run` lists the indices. A job that is requeued or submitted again goes on
# from its checkpoint. When all are done, the same sweep without --trial_index prints the table.
set -euo pipefail
# Slurm runs a copy of this file, so the repository is found by where sbatch was called.
source "${SLURM_SUBMIT_DIR:-$(dirname "$0")/..}/run_scripts/setup.sh"
[ $# -gt 0 ] || set -- experiments/configs/step_sizes.toml
# With exec, Slurm's SIGTERM reaches hgail, which writes a checkpoint before it stops.
exec hgail sweep "$@" --trial_index "${SLURM_ARRAY_TASK_ID:?Submit this as an array, with sbatch.}"

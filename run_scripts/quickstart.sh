#!/usr/bin/env bash
# From nothing to a picture of the skills found in unlabelled demonstrations. Each call makes a new
# run under runs/quickstart. Flags go to hgail train.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
python experiments/quickstart.py "$@"

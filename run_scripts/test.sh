#!/usr/bin/env bash
# Sets up an environment and runs the tests. Arguments go to pytest.
set -euo pipefail
EXTRAS=dev
source "$(dirname "$0")/setup.sh"
exec python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"

# Sourced by the other scripts: moves to the repository, and makes and activates .venv.
# It needs only Python 3.11 or later. Set EXTRAS beforehand, such as EXTRAS=dev, to install more.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
python="${PYTHON:-python3}"
if [ ! -x .venv/bin/python ]; then
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "hgail needs Python 3.11 or later. Name one with PYTHON=/path/to/python." >&2
    exit 2
  fi
  "$python" -m venv .venv
fi
source .venv/bin/activate

stamp=".venv/installed-${EXTRAS:-plain}"
if ! cat pyproject.toml constraints.txt | cmp -s - "$stamp"; then
  echo "Installing hgail${EXTRAS:+[$EXTRAS]} into .venv" >&2
  command -v uv >/dev/null || python -m pip install --quiet --disable-pip-version-check uv
  # Without compiled bytecode, every import of TensorFlow takes more than twice as long.
  uv pip install --quiet --compile-bytecode --constraint constraints.txt -e ".${EXTRAS:+[$EXTRAS]}"
  cat pyproject.toml constraints.txt >"$stamp"
fi

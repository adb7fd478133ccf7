# Sourced by the other scripts: moves to the repository, and makes and activates .venv.
# It needs only the Python in .python-version. Set EXTRAS beforehand, such as EXTRAS=dev, to install more.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
version="$(cat .python-version)"
python="${PYTHON:-python$version}"
has_the_version() { [[ "$("$1" --version 2>/dev/null)" == "Python $version."* ]]; }
if ! has_the_version .venv/bin/python; then
  if ! has_the_version "$python"; then
    echo "hgail needs Python $version. Name one with PYTHON=/path/to/python." >&2
    exit 2
  fi
  "$python" -m venv --clear .venv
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

"""The locations of results and public data, and partial updates of result tables."""

import os
import tempfile
from pathlib import Path

import pandas as pd
from filelock import FileLock

RESULTS = Path(__file__).parents[1] / "results"


def public(name: str) -> Path:
    if not os.environ.get("HGAIL_TEST_DATA"):
        raise SystemExit("Set HGAIL_TEST_DATA to the folder of public data sets.")
    return Path(os.environ["HGAIL_TEST_DATA"], name)


def replace_rows(path: Path, rows: pd.DataFrame, float_format: str = "%.4g") -> None:
    """Replace the rows that share a first column with `rows`. A lock allows concurrent scripts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(Path(tempfile.gettempdir(), "hgail-results.lock")):
        if path.exists():
            old, key = pd.read_csv(path), rows.columns[0]
            rows = pd.concat([old[~old[key].isin(rows[key])], rows])
        rows.to_csv(path, index=False, float_format=float_format)

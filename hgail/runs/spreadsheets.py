"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable


def as_csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def never_a_formula(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a user's text."""
    cell = cell.replace("\r", "\n")
    is_number = re.fullmatch(r"-?\d+(\.\d+)?(e[+-]\d+)?", cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number else cell

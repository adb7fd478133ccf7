"""Formatting of a data frame as Markdown, CSV or LaTeX, with special characters escaped."""

import re
from pathlib import Path

import pandas as pd

from hgail.data.files import require_writable
from hgail.errors import InputError
from hgail.runs.folder import refuse_a_runs_log
from hgail.runs.spreadsheets import as_csv, never_a_formula

SUFFIXES = {".md": "markdown", ".csv": "csv", ".tex": "latex"}

_NUMBER = r"-?\d+(\.\d+)?"
_LATEX = {
    **{character: "\\" + character for character in "$&%#_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # `\\` would take [ or * as its own.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}


def table_target(target: str) -> tuple[str, Path | None]:
    """Parse `--table` into a style and a file, which is None if only a style was given."""
    if target in SUFFIXES.values():
        return target, None
    if style := SUFFIXES.get(Path(target).suffix.lower()):
        file = Path(target).expanduser()
        if file.is_dir():
            raise InputError(f"--table got the folder {file}. Folders go before --table.")
        refuse_a_runs_log("--table", file)
        require_writable(file)
        return style, file
    raise InputError(
        f"--table got {target}, but takes markdown, csv or latex, or a file that ends in "
        ".md, .csv or .tex. Folders go before --table."
    )


def format_table(frame: pd.DataFrame, style: str, note: str = "") -> str:
    """Format a table as markdown, csv or latex. The note is omitted from CSV."""
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    rows = [[str(cell) for cell in row] for row in [list(frame.columns), *cells]]
    if style == "csv":
        return as_csv(map(never_a_formula, row) for row in rows)
    one_line = [[" ".join(cell.split()) for cell in row] for row in rows]
    return "\n".join({"markdown": _markdown, "latex": _latex}[style](one_line, note)) + "\n"


def _markdown(rows: list[list[str]], note: str) -> list[str]:
    # An underscore inside a word, or brackets that no link follows, are already plain text.
    special = re.compile(r"[\\`*|<>$&~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]")
    header, *body = _pad_columns([[special.sub(r"\\\g<0>", cell) for cell in row] for row in rows])
    rule = ["-" * len(cell) for cell in header]
    lines = [f"| {' | '.join(row)} |" for row in [header, rule, *body]]
    return [*lines, "", note] if note else lines


def _latex(rows: list[list[str]], note: str) -> list[str]:
    escaped = _pad_columns([[_latex_text(cell) for cell in row] for row in rows])
    header, *body = (" & ".join(row) + r" \\" for row in escaped)
    begin = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    lines = [begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return [f"% {note}", *lines] if note else lines


def _latex_text(cell: str) -> str:
    if re.fullmatch(rf"{_NUMBER}( \[{_NUMBER}, {_NUMBER}\])?", cell):
        return "$" + cell.replace(" [", r"\ [") + "$"  # For true minus signs.
    return re.sub("-(?=-)", "-{}", cell.translate(str.maketrans(_LATEX)))


def _pad_columns(rows: list[list[str]]) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    return [list(map(str.ljust, row, widths, strict=False)) for row in rows]

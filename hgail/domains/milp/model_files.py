"""Readers for MPS and LP files, which may be gzipped."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from hgail.data.files import existing, read_text
from hgail.data.padding import MOST_ITEMS
from hgail.domains.milp.program import TOLERANCE, Program
from hgail.domains.milp.solver import parse
from hgail.errors import InputError

_NAME = re.compile(r"[^.].*\.(?P<format>mps|lp)(\.gz)?", re.IGNORECASE)
_MAX_CHARACTERS = 2**28
_OBJECTIVE_SECTION = re.compile(r"^[ \t]*(OBJSENSE|OBJNAME)\s+(\S+)[ \t]*$", re.I | re.M)
_FIXED_NAMES = slice(4, 12), slice(14, 22), slice(39, 47)  # The columns of names in fixed MPS.
_SPACE = "\N{OPEN BOX}"  # It stands for a space in a name while HiGHS reads the file.


def model_files(data: str) -> list[Path]:
    """Return the file that `data` names, or the model files in that folder."""
    path = existing(data, "an MPS or LP file, or a folder of them")
    found = sorted(path.iterdir()) if path.is_dir() else [path]
    if files := [file for file in found if _NAME.fullmatch(file.name) and file.is_file()]:
        return files
    raise InputError(
        f"{data} {'holds no' if path.is_dir() else 'is not a'} file whose name ends in .mps, .lp, "
        ".mps.gz or .lp.gz."
    )


def read_program(path: Path) -> Program:
    name = _NAME.fullmatch(path.name)
    assert name
    kind, text = name["format"].lower(), read_text(path, _MAX_CHARACTERS)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    text, maximizes = _resolve_objective(text, path) if kind == "mps" else (text, False)
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, f"model.{kind}")
        plain.write_text(text, "utf-8")
        model, log = parse(plain)
        if any("fixed format" in line for line in log):
            plain.write_text(_as_free_format(text), "utf-8")
            model, log = parse(plain)
    # HiGHS only warns about an entry that it ignores, although that changes the program. Warnings
    # with |value| are about coefficients close to 0, and are harmless.
    faults = [x for x in log if re.search("^ERROR|ignor|fixed format", x) and "|value|" not in x]
    if faults:
        fault = faults[0].partition(":")[2].strip().replace(str(plain), path.name)
        raise InputError(f"{path} is not a valid {kind.upper()} file. HiGHS says: {fault}")
    variable_types = {x.name for x in model.lp_.integrality_}
    if model.hessian_.dim_ or variable_types - {"kInteger", "kContinuous"}:
        raise InputError(
            f"{path} has a quadratic objective or semi-continuous variables. Only linear programs "
            "with integer and continuous variables are supported."
        )
    sign = -1 if maximizes or model.lp_.sense_.name == "kMaximize" else 1
    return _validate(_as_program(model.lp_, str(path), sign))


def _resolve_objective(text: str, path: Path) -> tuple[str, bool]:
    """Return MPS text with the objective as its first row, and whether to maximise it.

    HiGHS silently skips what it does not understand before ROWS, and optimises the first N row.
    """
    invalid = f"{path} is not a valid MPS file:"
    default = "MAX" if text.startswith("*SENSE:Maximize") else "MIN"  # PuLP only writes a comment.
    text = re.sub(r"(?m)^\*.*\n", "", text)
    sections = {key.upper(): value for key, value in _OBJECTIVE_SECTION.findall(text)}
    sense = sections.get("OBJSENSE", default).upper()
    if not re.fullmatch("(MAX|MIN)(IMI[SZ]E|IMUM)?", sense):
        raise InputError(f"{invalid} its OBJSENSE is {sense}, but must be MAX or MIN.")
    text = _OBJECTIVE_SECTION.sub("", text)
    header, *rest = re.split(r"(?im)^[ \t]*ROWS[ \t]*\n", text, maxsplit=1)
    if not rest:
        raise InputError(f"{invalid} it has no ROWS section.")
    if unknown := re.search(r"(?im)^(?!NAME\b)\S+", header):
        raise InputError(
            f"{invalid} it has {unknown[0][:40]} before ROWS, where only NAME, OBJSENSE and "
            "OBJNAME are supported."
        )
    body = rest[0]
    if name := sections.get("OBJNAME"):
        row = re.search(rf"(?m)^[ \t]*N[ \t]+{re.escape(name)}[ \t]*\n", body)
        if row is None:
            raise InputError(
                f"{invalid} its OBJNAME is {name}, but no row of type N has that name."
            )
        body = row[0] + body[: row.start()] + body[row.end() :]
    return f"{header}ROWS\n{body}", sense.startswith("MAX")


def _as_free_format(text: str) -> str:
    """Return fixed-format MPS with no spaces inside its names.

    HiGHS's reader of the fixed format silently misreads the bounds UI, LI, BV, SC and SI.
    """

    def join_names(match: re.Match[str]) -> str:
        line = match[0]
        for field in _FIXED_NAMES:
            name = line[field].strip()
            joined = line[field].replace(name, name.replace(" ", _SPACE))
            line = line[: field.start] + joined + line[field.stop :]
        return line

    return re.sub(r"(?m)^ .*", join_names, text)


def _as_program(lp: Any, name: str, sign: int) -> Program:
    n, matrix = lp.num_col_, lp.a_matrix_
    integer = np.array([kind.name == "kInteger" for kind in lp.integrality_] or [False] * n, bool)
    lower, upper = np.array(lp.col_lower_), np.array(lp.col_upper_)
    return Program(
        name,
        costs=sign * np.array(lp.col_cost_),
        lower=np.where(integer, np.ceil(lower - TOLERANCE), lower),
        upper=np.where(integer, np.floor(upper + TOLERANCE), upper),
        integer=integer,
        row_lower=np.array(lp.row_lower_),
        row_upper=np.array(lp.row_upper_),
        rows=np.array(matrix.index_, int),
        columns=np.repeat(np.arange(n), np.diff(matrix.start_)),
        coefficients=np.array(matrix.value_),
        offset=sign * lp.offset_,
        sign=sign,
        variables=[variable.replace(_SPACE, " ") for variable in lp.col_names_],
    )


def _validate(program: Program) -> Program:
    n, m = len(program.costs), len(program.row_lower)
    if (size := n + max(m + 1, len(program.rows))) > MOST_ITEMS:
        raise InputError(
            f"{program.name} makes a graph of {size:,} nodes or edges, and at most "
            f"{MOST_ITEMS:,} are supported."
        )
    if not np.isfinite(program.costs).all():
        raise InputError(f"{program.name} has a cost of 1e20 or more in size. Scale it down.")
    if len(crossed := np.flatnonzero(program.lower > program.upper)):
        raise InputError(
            f"{program.name} is infeasible: the bounds of {program.variables[crossed[0]]} leave "
            "it no value. A lower bound that is not given is 0."
        )
    if not program.choosable.any():
        raise InputError(
            f"{program.name} has no integer variable that can change, so there is nothing to "
            "search. Declare them between MARKER lines, or under General or Binary."
        )
    return program

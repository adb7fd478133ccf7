import gzip

import numpy as np
import pandas as pd
import pytest

from hgail.domains.milp.environment import MILP
from hgail.domains.milp.instances import optimum_of
from hgail.domains.milp.model_files import model_files, read_program
from hgail.errors import InputError

MPS = """NAME small
ROWS
 N cost
 L limit
COLUMNS
 M 'MARKER' 'INTORG'
 x cost 1.5 limit 2
 y cost 2 limit 3
 M 'MARKER' 'INTEND'
RHS
 rhs limit 7
BOUNDS
 UP b x 4
 UP b y 4
ENDATA
"""
# With 2x + 3y ≤ 7, the row `profit` is x - 5y + 10: its minimum is 0 and its maximum 13.
TWO_OBJECTIVES = (
    MPS.replace(" L limit", " L limit\n N profit")
    .replace(" y cost", " x profit 1\n y profit -5\n y cost")
    .replace("rhs limit 7", "rhs limit 7 profit -10")
)
# Its fields are in fixed columns, so its names may contain spaces.
FIXED = """NAME          small
OBJSENSE MAXIMIZE
ROWS
 N  my cost
 L  my limit
COLUMNS
    M         'MARKER'                 'INTORG'
    my x      my cost   2              my limit  2
    M         'MARKER'                 'INTEND'
RHS
    rhs       my limit  7
BOUNDS
 UP b         my x      4
ENDATA
"""


@pytest.mark.parametrize(
    ("name", "content", "optimum"),
    [
        ("plain.mps", MPS, 0),
        ("sense.mps", MPS.replace("ROWS", "OBJSENSE\n MAX\nROWS"), 5),
        ("one_line.mps", MPS.replace("ROWS", "OBJSENSE MAXIMIZE\nROWS"), 5),
        ("comment.mps", MPS.replace("ROWS", "objsense\n* why\n\nmaximise\nROWS"), 5),
        ("last.mps", MPS.replace("ENDATA", "OBJSENSE MAXIMIZE\nENDATA"), 5),
        ("min.mps", "*SENSE:Maximize\n" + MPS.replace("ROWS", "OBJSENSE MINIMIZE\nROWS"), 0),
        ("first_row.mps", TWO_OBJECTIVES.replace("ROWS", "OBJSENSE MAX\nROWS"), 5),
        ("named.mps", TWO_OBJECTIVES.replace("ROWS", "OBJSENSE MAX\nOBJNAME profit\nROWS"), 13),
        ("below.mps", TWO_OBJECTIVES.replace("ROWS", "OBJNAME\n profit\nOBJSENSE MAX\nROWS"), 13),
        ("fixed.mps", FIXED, 6),
        ("pulp.mps", "*SENSE:Maximize\n" + MPS, 5),
        ("WINDOWS.MPS", "\ufeff*SENSE:Maximize\r\n" + MPS.replace("\n", "\r\n"), 5),
        ("zipped é.mps.gz", gzip.compress(MPS.replace("1.5", "-1.5").encode(), mtime=0), -4.5),
    ],
)
def test_files_as_they_are_saved(saved, name, content, optimum):
    program = read_program(saved(content, name))
    assert program.sign * optimum_of(program, 10) == optimum


@pytest.mark.parametrize(("bound", "limits"), [("UI", (0, 4)), ("LI", (4, np.inf)), ("BV", (0, 1))])
def test_a_bound_makes_a_variable_integer_although_its_name_has_a_space(saved, bound, limits):
    text = FIXED.replace("RHS\n", "    my y      my cost   1              my limit  1\nRHS\n")
    text = text.replace("ENDATA", f" {bound} b         my y      4\nENDATA")
    program = read_program(saved(text, "fixed.mps"))
    assert (program.variables, program.integer.tolist()) == (["my x", "my y"], [True, True])
    assert (program.lower[1], program.upper[1]) == limits


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("x - y >= 1", "x - y >= 5", "is infeasible"),
        ("x - y >= 1", "2 x - 2 y = 1", "is infeasible"),
        ("x <= 4", "0.2 <= x <= 0.8", "the bounds of x"),
        ("2 y + z <=", "2 y - z <=", "is unbounded"),
        ("<= 8.5", "<= many", r"(?s)not a valid LP file.*model\.lp"),
        ("+ z <=", "+ z + 1 <=", "not a valid LP file.*ignored"),
        ("General\n x y\n", "", "no integer variable"),
        ("+ 7", "+ [ x^2 ] / 2", "quadratic"),
        ("End", "Semi-continuous\n x\nEnd", "semi-continuous"),
    ],
)
def test_a_program_that_cannot_be_searched_is_refused_at_once(saved, mixed, old, new, message):
    with pytest.raises(InputError, match=message):
        MILP(data=saved(mixed.replace(old, new)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.mps", MPS[:-20], "not a valid MPS file"),
        ("comma.mps", MPS.replace("1.5", "1,5"), "1,5"),
        ("sense.mps", MPS.replace("ROWS", "OBJSENSE\n UP\nROWS"), "OBJSENSE is UP"),
        ("name.mps", MPS.replace("ROWS", "OBJNAME limit\nROWS"), "no row of type N"),
        ("typo.mps", MPS.replace("ROWS", "OBJSENS\n MAX\nROWS"), "OBJSENS before ROWS"),
        ("no_rows.mps", MPS.replace("ROWS", ""), "no ROWS section"),
        ("sos.mps", MPS.replace("ENDATA", "SOS\n S1 s\n x 1\n y 2\nENDATA"), "SOS"),
        ("bound.mps", FIXED.replace(" UP b", " XX b"), "XX"),
        ("blank.lp", "\n", "is empty"),
        ("wide.mps", MPS.encode("utf-16"), "not UTF-8"),
        ("plain.mps.gz", MPS, "Not a gzipped file"),
        ("model.txt", MPS, "ends in .mps"),
    ],
)
def test_a_malformed_file_is_named_with_its_fault(saved, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        MILP(data=saved(content, name))


def test_a_link_is_read_as_its_own_name_says(saved, tmp_path):
    (tmp_path / "linked.mps").symlink_to(saved(MPS, "blob"))
    assert MILP(data=tmp_path / "linked.mps").reset(seed=0)[0]["action_mask"].sum() == 2


def test_a_folder_gives_each_of_its_models(saved, mixed, tmp_path):
    with pytest.raises(InputError, match="holds no file"):
        MILP(data=tmp_path)
    saved(mixed, "a.lp"), saved(MPS, "b.mps"), saved("notes", "c.txt"), saved("", "._a.lp")
    env = MILP(data=tmp_path)
    assert {len(env.reset(seed=seed)[0]["graph"].nodes) for seed in range(10)} == {4, 6}


def test_miplib_gives_the_optima_of_its_catalogue(data):
    optima = pd.read_csv(data / "miplib3" / "optima.csv", index_col="name")["optimum"]
    programs = {f.name.split(".")[0]: read_program(f) for f in model_files(data / "miplib3")}
    assert programs.keys() == set(optima.index)
    assert np.count_nonzero(programs["egout"].integer) == 55
    for name in ("p0033", "egout", "gt2"):
        assert optimum_of(programs[name], 60) == pytest.approx(optima[name])

import csv
import io

import pandas as pd
import pytest

from hgail.suite.tables import format_table


def table(style, *cells):
    return format_table(pd.DataFrame({"name": cells}), style)


def test_csv_disarms_formulas_and_leaves_numbers_alone():
    cells = ["=1+1", "@x", "-a", " +b", 'a,"b"\nc', "-0.5", -1e-9]
    rows = list(csv.reader(io.StringIO(table("csv", *cells))))
    expected = ["name", "'=1+1", "'@x", "'-a", "' +b", 'a,"b"\nc', "-0.5", "-1e-09"]
    assert rows == [[cell] for cell in expected]


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("a|b\nc", r"a\|b c"),
        ("_a_ $x$ *b*", r"\_a\_ \$x\$ \*b\*"),
        ("<b>[x](y)", r"\<b\>[x]\(y)"),
        ("n_itr=5 [1, 2]", "n_itr=5 [1, 2]"),
    ],
)
def test_markdown_escapes_what_would_be_markup(cell, written):
    assert table("markdown", cell).splitlines()[2].replace("  ", " ") == f"| {written} |"


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("a_b=$5&%#", r"a\_b=\$5\&\%\#"),
        (r"\input{x}|", r"\textbackslash{}input\{x\}\textbar{}"),
        ("[a]--b", "{[}a{]}-{}-b"),
        ("-1.5 [-2, 3]", r"$-1.5\ [-2, 3]$"),
    ],
)
def test_latex_escapes_what_would_be_commands(cell, written):
    assert table("latex", cell).splitlines()[4] == rf"{written} \\"

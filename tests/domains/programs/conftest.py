import pytest

from hgail.domains.programs.questions import Question
from hgail.domains.programs.tables import Table

HEADER = ["Team", "City", "Points", "Founded"]
ROWS = [
    ["Málaga CF", "Lyon", "1,200", "3 May 1990"],
    ["Otters", "Bern", "30", "June 1985"],
    ["Red Otters", "Lyon", "7.5", "2001-02-03"],
    ["Wasps", "Oslo", "30", "December 24, 1990"],
    ["Herons", "Lyon", "", "1 May 1970"],
]


@pytest.fixture(scope="session")
def ask():
    """Makes a question about the teams."""
    table = Table(HEADER, ROWS)
    return lambda text, answer=(): Question(text, table, answer)

import pytest

# The best is x = 4, y = 2, z = 0.5, which gives 7 + 12 + 8 + 0.5 = 27.5.
MIXED = """\\ Maximisation, general integers, a continuous variable and a constant.
Maximize
 profit: 3 x + 4 y + z + 7
Subject To
 wood: x + 2 y + z <= 8.5
 mix: x - y >= 1
Bounds
 x <= 4
General
 x y
End
"""


@pytest.fixture(autouse=True)
def highspy():
    return pytest.importorskip("highspy", reason="needs the extra milp")


@pytest.fixture
def mixed():
    return MIXED


@pytest.fixture
def saved(tmp_path):
    def save(text, name="model.lp"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save

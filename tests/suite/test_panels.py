import numpy as np
import pytest

from hgail.errors import InputError
from hgail.suite.figures import canvas
from hgail.suite.panels import CurvePlot, draw_curves
from hgail.suite.statistics import Average
from tests.suite.made_up_runs import groups_in, write_run


def draw(folder, ys=("AverageReturn",), panel_by=None):
    groups = groups_in(folder, by=[panel_by] if panel_by else [])
    with canvas(folder / "figure.svg") as figure:
        draw_curves(figure, groups, CurvePlot("Iteration", ys, Average(), panel_by=panel_by))
    return figure


def heights(axes, linestyle):
    return [list(line.get_ydata()) for line in axes.lines if line.get_linestyle() == linestyle]


def test_survivors_are_dashed_and_the_expert_stands_only_beside_returns(tmp_path):
    write_run(tmp_path / "a", [0, 2, 4, 6], expert_return=9)
    write_run(tmp_path / "b", [2, 0], "failed", expert_return=9)
    returns, kl, key = draw(tmp_path, ["AverageReturn", "MeanKL"]).axes
    np.testing.assert_equal(heights(returns, "-"), [[1, 1, np.nan, np.nan]])
    np.testing.assert_equal(heights(returns, "--"), [[np.nan, 1, 4, 6]])
    assert (heights(returns, ":"), heights(kl, ":")) == ([[9, 9]], [])
    texts = [text.get_text() for text in key.get_legend().get_texts()]
    assert texts == ["1/2 seeds finished", "expert (9)"]


def test_a_label_keeps_its_colour_across_panels_and_its_legend_fits(tmp_path):
    for env, name in [("A", "long" * 30), ("A", "short"), ("B", "short")]:
        write_run(tmp_path / env / name, env=env, algo=name)
    figure = draw(tmp_path, panel_by="env")
    first, first_key, second, second_key = figure.axes
    assert (first.get_title(), second.get_title()) == ("env=A", "env=B")
    assert first.lines[0].get_color() != first.lines[1].get_color() == second.lines[0].get_color()
    figure.canvas.draw()
    box = first_key.get_legend().get_window_extent()
    assert not box.overlaps(second_key.get_legend().get_window_extent())
    assert box.y0 > 0 and box.y1 < first.get_tightbbox().y0


def test_too_many_panels_are_refused(tmp_path):
    with pytest.raises(InputError, match="up to 48 panels"):
        draw(write_run(tmp_path / "run"), ["MeanKL"] * 49)

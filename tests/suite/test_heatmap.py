import numpy as np

from hgail.suite.figures import canvas
from hgail.suite.heatmap import draw_heatmaps
from hgail.suite.scores import Scoring
from tests.suite.made_up_runs import groups_in, write_run


def test_a_cell_is_one_group_and_a_third_flag_makes_panels(tmp_path):
    for index, (a, b, c) in enumerate([(2, 1, 0), (10, 1, 0), (10, 3, 0), (2, 3, 1)]):
        write_run(tmp_path / str(index), [a * b], a=a, b=b, c=c)
    write_run(tmp_path / "crashed", [4], "failed", a=2, b=1, c=0)
    groups = groups_in(tmp_path, by=["a", "b"])
    with canvas(tmp_path / "map.svg") as figure:
        draw_heatmaps(figure, groups, ["a", "b"], ["AverageReturn"], Scoring())
    panels = {axes.get_title(): axes for axes in figure.axes if axes.images}
    cells = {title: axes.images[0].get_array().filled(np.nan) for title, axes in panels.items()}
    np.testing.assert_equal(
        cells, {"c=0": [[3, np.nan], [10, 30]], "c=1": [[np.nan, 6], [np.nan, np.nan]]}
    )
    assert [tick.get_text() for tick in panels["c=0"].get_yticklabels()] == ["2", "10"]
    assert panels["c=0"].texts[0].get_text() == "3\n[2, 4]\n1/2 finished"

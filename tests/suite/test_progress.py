import numpy as np
import pytest

from hgail.errors import InputError
from hgail.suite.folders import read_progress

LOG = "Iteration,MeanKL,AverageReturn\n0,0.01,\n1,0.02,-120.5\n2,0.03,-100.25\n"


def read(folder, text, **how):
    (folder / "progress.csv").write_bytes(text.encode())
    return read_progress(folder / "progress.csv", **how)


def test_a_live_file_cut_at_any_byte_gives_exactly_its_whole_rows(tmp_path):
    for size in range(len(LOG) + 1):
        frame = read(tmp_path, LOG[:size], cut_short=True)
        rows = max(0, LOG[:size].count("\n") - 1)
        assert len(frame) == rows
        np.testing.assert_equal(
            list(frame.get("AverageReturn", [])), [np.nan, -120.5, -100.25][:rows]
        )


def test_a_missing_file_has_no_rows(tmp_path):
    assert read_progress(tmp_path / "progress.csv").empty


@pytest.mark.parametrize(
    "text",
    [
        LOG.rstrip(),
        LOG + "3,0.0",
        "\ufeff" + LOG.replace("\n", "\r\n"),
        LOG.replace(",", " , "),
        "\n" + LOG + "\n,,\n",
        LOG.replace("\n2,", "\nIteration,MeanKL,AverageReturn\n2,"),
    ],
)
def test_other_ways_of_saving_give_the_same_numbers(tmp_path, text):
    np.testing.assert_equal(read(tmp_path, text).to_numpy(), read(tmp_path, LOG).to_numpy())


@pytest.mark.parametrize(
    "text", [LOG.replace(",", ";"), "My results\n" + LOG, LOG.replace("0,0.01,", "0,0,01,5")]
)
def test_what_would_be_misread_is_refused_by_name(tmp_path, text):
    with pytest.raises(InputError, match=r"progress\.csv.*commas"):
        read(tmp_path, text)


def test_garages_columns_also_get_hgails_names(tmp_path):
    frame = read(tmp_path, "TotalEnvSteps,Evaluation/AverageReturn,Evaluation/Iteration\n40,9,7\n")
    assert frame[["Iteration", "EnvSteps", "AverageReturn"]].to_numpy().tolist() == [[7, 40, 9]]
    assert "TotalEnvSteps" in frame

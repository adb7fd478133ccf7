import subprocess
import sys
from xml.etree import ElementTree

import pytest

import hgail
from hgail.cli.main import main
from tests.suite.made_up_runs import write_run

NAME = r"_$\bad{$|=x"


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, state in enumerate(["finished", "failed"]):
        write_run(tmp_path / "runs" / f"a{seed}", [1, 2 + seed], state, seed=seed, _tag=NAME)
    write_run(tmp_path / "runs" / "b", [5, 6], _tag="plain")
    return "runs"


def svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_the_suffix_chooses_the_format(runs, tmp_path, suffix, start):
    assert main(["plot", runs, "--out", f"new/figure.{suffix}", "--x", "seconds"]) == 0
    assert (tmp_path / "new" / f"figure.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ([], f"_tag={NAME} (1/2 seeds finished)"),
        (["--panel_by", "_tag"], f"_tag={NAME}"),
        (["--heatmap", "_tag", "seed"], NAME),
        (["--expert_return", "-1e3"], "expert (-1000)"),
    ],
)
def test_names_stay_text_in_figures(runs, flags, text):
    assert main(["plot", runs, "--out", "figure.svg", *flags]) == 0
    assert text in svg_texts("figure.svg")


def test_each_environment_gets_its_own_panel(runs, tmp_path):
    write_run(tmp_path / runs / "other", env="Hopper-v5")
    assert main(["plot", runs, "--out", "figure.svg"]) == 0
    assert {"env=Hopper-v5", "env=Pendulum-v1"} <= set(svg_texts("figure.svg"))


def test_the_table_alone_goes_to_standard_output(runs, tmp_path, capsys):
    assert main(["plot", runs, "--table", "csv"]) == 0
    printed = capsys.readouterr()
    assert printed.out.splitlines()[1:] == [f"{NAME},1,2,2.5,2.0,3.0,2", "plain,1,1,6.0,,,1"]
    assert "1/2 seeds finished; a1: failed" in printed.err
    assert main(["plot", runs, "--table", "scores.csv"]) == 0
    assert (tmp_path / "scores.csv").read_text() == printed.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--out curves.png"),
        ("--out f.jpg", ".png, .pdf or .svg"),
        ("--out runs/b/status.json/new/f.png", "status.json is not a folder"),
        ("--out f.png --table runs/b/status.json/t.md", "status.json is not a folder"),
        ("--table html", "markdown, csv or latex"),
        ("nowhere --out f.png", "nowhere is not a folder"),
        ("--out f.png --y AvgReturn", "Did you mean AverageReturn?"),
        ("--out f.png --x Tme", "Did you mean Time?"),
        ("--out f.png --panel_by tag", "Did you mean _tag?"),
        ("--out f.png --heatmap _tag _tag", "two different flags"),
        ("--out f.png --smooth 0", "a whole number from 1"),
        ("--out f.png --confidence 95", "between 0 and 1"),
    ],
)
def test_mistakes_exit_with_2_and_write_nothing(runs, tmp_path, capsys, flags, message):
    assert main(["plot", runs, *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == [runs]


def test_plotting_imports_neither_tensorflow_nor_pyplot(runs):
    script = (
        "import sys; from hgail.cli.main import main\n"
        "assert main(['plot', 'runs', '--out', 'f.svg']) == 0\n"
        "assert not {'tensorflow', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_paths_in_python_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(write_run(tmp_path / "runs" / "a"))
    hgail.plot("~/runs", out="~/curves.svg", table="~/scores.md")
    assert (tmp_path / "curves.svg").exists() and (tmp_path / "scores.md").exists()


def test_a_table_never_replaces_a_runs_log(runs, capsys):
    assert main(["plot", runs, "--table", "runs/b/progress.csv"]) == 2
    assert "would overwrite a run's log" in capsys.readouterr().err


def test_a_table_in_python_needs_no_style_either(runs):
    assert hgail.plot(runs, table=True).table == hgail.plot(runs, table="markdown").table


def test_folders_in_python_may_come_as_a_list(runs, tmp_path):
    table = hgail.plot("runs/a0", "runs/b", table=True).table
    assert hgail.plot(["runs/a0", "runs/b"], table=True).table == table
    assert hgail.load_results(tmp_path.glob("runs/a*")).run.nunique() == 2
    with pytest.raises(hgail.InputError, match="No folder"):
        hgail.plot([], table=True)


@pytest.mark.parametrize("flags", [{"statistic": "median"}, {"smooth": 2.5}, {"last": 1.5}])
def test_python_refuses_what_the_parser_would(runs, flags):
    with pytest.raises(hgail.InputError, match="but must be"):
        hgail.plot(runs, out="f.png", **flags)

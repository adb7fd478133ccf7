"""Every page's commands, flags, names and links are real, and its Python runs."""

import ast
import importlib
import re
import shutil
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import pandas as pd
import pytest

import hgail
from hgail.cli.main import COMMANDS, main, parse
from hgail.envs.registry import register
from hgail.options.options import given_options
from hgail.options.references import Reference
from hgail.options.resolution import resolve
from hgail.suite.sweep.request import sweep_of
from hgail.suite.sweep.values import with_point
from tests.docs.pages import PAGES, ROOT, blocks_of
from tests.runs.tiny_runs import pendulum_demonstrations
from tests.structured_toys import BestLegal, Largest

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def check_training(given):
    options = resolve(given)
    name = Reference.parse(options.env or "").name
    assert not name or ":" in name or name in gymnasium.registry


@each_page
def test_commands_parse_and_their_options_fit_together(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    register()
    Path("experiments").symlink_to(ROOT / "experiments")
    blocks = blocks_of(page)
    for block in blocks:
        if file := Path("sweep.toml") if block.language == "toml" else block.file:
            file.write_text(block.code)
    for program, *words in (words for block in blocks for words in block.commands):
        if program == "hgail":
            args = parse([word for word in words if word != "..."])
            given = given_options(args)
            if words[0] == "train":
                check_training(given)
            elif words[0] == "sweep":
                sweep = sweep_of(args.file, vars(args), given)
                for point in sweep.points:
                    check_training(with_point(sweep.given, point))


@pytest.fixture(scope="module")
def known_flags():
    """Of the commands, and in the text of the scripts."""
    files = [f for x in ("experiments", "benchmarks", "stress") for f in (ROOT / x).glob("*.py")]
    flags = set(re.findall(r'"(--\w+)"', "".join(file.read_text() for file in files)))
    helps = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("argparse.ArgumentParser.print_help", lambda parser: helps.append(parser))
        for name in COMMANDS:
            with pytest.raises(SystemExit):
                main([name, "--help"])
    return flags | set(re.findall(r"--\w+", "".join(parser.format_help() for parser in helps)))


@each_page
def test_flags_scripts_and_names_in_the_text_exist(page, known_flags):
    text = page.read_text()
    ours = [code for code in re.findall(r"`([^`\n]+)`", text) if code.startswith(("--", "hgail "))]
    # Ours are spelled with underscores, so one with a hyphen is another program's.
    assert set(re.findall(r"--\w+\b(?!-)", " ".join(ours))) <= known_flags
    folders = "experiments|benchmarks|stress|run_scripts|hgail"
    for path in re.findall(rf"(?<![\w/])(?:\./)?((?:{folders})/[a-z_0-9/]+\.\w+)", text):
        assert (ROOT / path).exists(), path
    for name in re.findall(r"(?<![\w/.])hgail\.(\w+)", text):
        assert name in hgail.__all__ or (ROOT / "hgail" / name).is_dir(), name


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@each_page
def test_python_parses_and_imports_what_exists(page):
    for block in blocks_of(page):
        for node in ast.walk(ast.parse(block.code if block.language == "python" else "")):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("hgail"):
                for alias in node.names:
                    module = importlib.import_module(node.module)
                    assert hasattr(module, alias.name) or importlib.import_module(
                        f"{node.module}.{alias.name}"
                    )


def train_briefly(*args, train=hgail.train, **options):
    """Everything is built and checked, and only cloning compiles."""
    epochs = 1 if options.get("method") == "bc" else 0
    return train(*args, **options | {"n_itr": 0, "bc_epochs": epochs, "quiet": True})


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    """The files that the pages take the reader to have."""
    folder, demos = tmp_path_factory.mktemp("reader"), pendulum_demonstrations()
    hgail.save_demonstrations(demos, folder / "demos.npz")
    for day in ("monday", "tuesday"):
        with h5py.File(folder / f"{day}.hdf5", "w") as file:
            file.update({"observations/eef_pos": demos.observations, "actions": demos.actions})
            file["episode_starts"] = demos.episode_starts
    run = train_briefly(env="Pendulum-v1", exp_dir=folder / "runs", exp_name="mine")
    shutil.copytree(run, folder / "runs" / "sweep")
    (folder / "runs/sweep/progress.csv").write_text("Iteration,AverageReturn\n0,1\n")
    hgail.export(run, folder / "pendulum_model")
    return folder


# The tutorial and "Your own environment" have tests of their own.
@pytest.mark.parametrize(
    ("page", "made", "kind"),
    [
        ("README.md", "action", np.ndarray),
        ("docs/domains/bandit.md", "run", hgail.Run),
        ("docs/domains/conversation.md", "Lookout", type),
        ("docs/demonstrations.md", "demos", hgail.Demonstrations),
        ("docs/environments.md#Built-in tasks", "run", hgail.Run),
        ("docs/moving.md", "manager", hgail.Level),
        ("docs/sweeps.md", "frame", pd.DataFrame),
        ("docs/runs.md#Using a policy", "action", np.ndarray),
        ("docs/domains/programs.md", "demos", hgail.Demonstrations),
        ("docs/runs.md#Export", "state", dict),
        ("docs/your-own-parts.md", "run", hgail.Run),
    ],
)
@pytest.mark.filterwarnings("ignore:The levels were built with")  # `train_briefly` changes them.
def test_python_runs(page, made, kind, workplace, monkeypatch):
    monkeypatch.chdir(workplace)
    monkeypatch.setattr(hgail, "train", train_briefly, raising=False)
    demos, env = pendulum_demonstrations(), gymnasium.make("Pendulum-v1")
    names = {"hgail": hgail, "gymnasium": gymnasium, "env": env, "make_my_env": lambda: env}
    names |= demos.arrays() | {"observation": demos.observations[0], "__name__": "__main__"}
    names |= {"seen": demos.observations, "acted": demos.actions, "rewards": np.zeros(48)}
    for block in blocks_of(page):
        if block.language == "python":
            exec(block.code.replace(", ...]", "]"), names)
    assert isinstance(names[made], kind)


def test_the_python_for_structured_spaces_runs(tmp_path):
    masked, chosen, padded = (b.code for b in blocks_of("docs/environments.md#Structured spaces"))
    env = BestLegal()
    run = hgail.train(env=env, method="random", n_itr=0, exp_dir=tmp_path, quiet=True)
    observation, info = env.reset(seed=0)
    names = {"hgail": hgail, "spaces": gymnasium.spaces, "agent": hgail.load(run), "state": None}
    names |= {"observation": observation, "info": info}
    exec(masked + chosen, names)
    assert info["action_mask"][names["action"]] and names["action_space"].k == 20

    env = Largest()
    names |= {"env": env, "observations": [env.reset(seed=seed)[0] for seed in range(3)]}
    exec(padded, names := names | {"actions": [0, 1, 0], "starts": [True] * 3})
    assert names["demos"].n_episodes == 3

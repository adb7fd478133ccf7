from pathlib import Path

import pytest

import hgail
from hgail.cli.main import main
from tests.docs.pages import blocks_of


def test_the_section_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks_of("docs/environments.md#Your own environment"):
        if block.file:
            block.file.write_text(block.code)
        elif block.language == "python":
            exec(block.code, {})
        for _, *words in block.commands:
            assert not main(words), words

    floor, plain, compiled = (
        hgail.evaluate(f"runs/{name}", 200, env="change.py:Change")["mean_return"]
        for name in ("floor", "change", "compiled")
    )
    assert floor < -3.5
    assert plain == compiled == pytest.approx(-2.3, abs=0.2)
    assert len(list(Path("runs/steps").rglob("progress.csv"))) == 4 and Path("steps.png").exists()

import fnmatch
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
RESULTS = list((ROOT / "results").iterdir())


def test_every_result_can_be_remade_by_a_script_that_exists():
    script = (ROOT / "run_scripts/reproduce.sh").read_text()
    cases = " | ".join(re.findall(r"^  ([a-z][\w* |]*)\)", script, re.M)).split(" | ")
    unmade = [p.name for p in RESULTS if not any(fnmatch.fnmatch(p.stem, case) for case in cases)]
    assert not unmade
    for runner, folder in {"experiment": "experiments", "stress": "stress"}.items():
        named = re.findall(rf"[ ;]{runner} ([a-z_]+)", script)
        for names in re.findall(rf'([a-z][\w |]*)\)\s+{runner} "\$name"', script):
            named += names.split(" | ")
        assert named and all((ROOT / folder / f"{name}.py").is_file() for name in named)


def test_the_results_take_under_five_megabytes():
    assert sum(path.stat().st_size for path in RESULTS) < 5_000_000

import json
from pathlib import Path

import numpy as np
import pytest

import hgail
from hgail.options.options import DECLARATIONS
from hgail.options.reference_page import reference_page
from hgail.options.resolution import resolve, restored

ROOT = Path(__file__).parents[2]


def test_the_method_follows_from_the_demonstrations_and_sets_only_defaults():
    assert hgail.parse_args([]).method == "hrl"
    args = hgail.parse_args(["--expert_filepath", "a.npz", "--env_reward_scale", "0", "-1e-2"])
    assert (args.method, args.critic_scale, args.env_reward_scale) == ("hgail", [1, 1], [0, -0.01])


def test_a_flag_file_reads_as_it_was_typed_and_later_flags_win(tmp_path):
    text = "\ufeff# Sizes\r\n--batch-size=1e4  # steps\r\n\r\n"
    text += "--policy_hidden 32,16\r\n--method GAIL\r\n"
    (tmp_path / "a.args").write_bytes(
        (text + '--env_kwargs \'{"a": 1, "b": "#"}\'\r\n@b.args').encode()
    )
    (tmp_path / "b.args").write_text("--seed 4")
    args = hgail.parse_args([f"@{tmp_path}/a.args", "--env_kwargs", '{"a": 2}', "--seed", "5"])
    assert (args.batch_size, args.policy_hidden, args.method, args.seed) == (
        10_000,
        [32, 16],
        "gail",
        5,
    )
    assert args.env_kwargs == {"a": 2, "b": "#"}


def test_python_values_are_checked_as_flags_are():
    with pytest.raises(hgail.InputError, match=r"--n_itr must be a whole number, not 2\.5"):
        resolve({"n_itr": 2.5})
    with pytest.raises(hgail.InputError, match="Did you mean batch_size"):
        resolve({"batchsize": 10})


def test_numpy_values_are_taken_as_pythons_own():
    args = resolve({"policy_hidden": np.array([8, 4]), "env_kwargs": {"n": np.int64(3)}})
    assert json.dumps([args.policy_hidden, args.env_kwargs]) == '[[8, 4], {"n": 3}]'


def test_stored_options_come_back_as_they_were():
    args = hgail.parse_args(
        ["--scheduler_k", "4", "8", "--method", "hgail", "--end_itr", "5", "none", "9"]
    )
    variant = json.loads(
        json.dumps({name: getattr(args, name) for name in [*DECLARATIONS, "given"]})
    )
    assert restored(variant) == args


def test_only_imitation_with_no_warm_start_is_sharpened_and_no_run_from_before_the_option():
    assert resolve({"bc_epochs": 0}, has_demonstrations=True).sharpening == [0.03, 0.3]
    assert resolve({"method": "gail", "critic_input": "states"}).sharpening == [0.03]
    assert resolve({"method": "gail"}).sharpening == [0]
    assert resolve({"method": "trpo", "bc_epochs": 0}).sharpening == [0]
    assert restored({"method": "gail", "bc_epochs": 0, "given": []}).sharpening == [0]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("experiments/configs/*.args")), ids=lambda p: p.name
)
def test_every_flag_file_parses(path):
    assert hgail.parse_args([f"@{path}"]).given


def test_the_reference_page_is_current():
    """Remake it with: python -m hgail.options.reference_page > docs/flags.md"""
    assert (ROOT / "docs" / "flags.md").read_text() == reference_page()

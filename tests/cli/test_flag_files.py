import pytest

from hgail.cli.main import parse
from hgail.errors import InputError


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("--exp_name run#1 --seed 7", "run#1"),
        ("--exp_name run # it's a comment \\\n--seed 7", "run"),
        ("--exp_name 'a #b'#c \\\n# note\n --seed 7", "a #b#c"),
        ("--exp_name a\\ #b --seed 7", "a #b"),
        ('--exp_name lo\\\nng"\\\ner" --seed 7', "longer"),
        ('--exp_name "it\'s \\"#1\\"" --seed 7', 'it\'s "#1"'),
    ],
)
def test_a_flag_file_is_split_as_a_shell_splits_it(tmp_path, text, name):
    (tmp_path / "a.args").write_text(text)
    args = parse(["train", f"@{tmp_path}/a.args"])
    assert (args.exp_name, int(args.seed)) == (name, 7)


def test_an_unclosed_quote_is_refused(tmp_path):
    (tmp_path / "a.args").write_text("--exp_name 'run --seed 7")
    with pytest.raises(InputError, match="No closing quotation"):
        parse(["train", f"@{tmp_path}/a.args"])

"""docs/flags.md, from the options' declarations."""

from hgail.options.options import DECLARATIONS, GROUPS, describe

_OPENING = """\
# Flags

These are the flags of `hgail train` and `hgail sweep`, and the keyword arguments of `hgail.train`.
`python -m hgail.options.reference_page` makes this page from their declarations.

- `--batch_size` and `--batch-size` are the same flag, and the last value given wins.
- `@FILE` reads flags from a file, split into words as a shell would, with `#` comments.
- A per-level flag takes one value for all levels, or one for each, lowest first.
- `none` unsets a flag whose default is no value.
- A method's name after a default is the default under that method.
"""


def reference_page() -> str:
    lines = [_OPENING]
    for group, title in GROUPS.items():
        names = (name for name, declared in DECLARATIONS.items() if declared.group == group)
        rows = (f"| `--{name}` | {describe(name)} |" for name in names)
        lines += [f"## {title}", "", "| Flag | Meaning |", "|---|---|", *rows, ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference_page(), end="")

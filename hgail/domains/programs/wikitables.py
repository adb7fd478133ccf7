"""The reader for WikiTableQuestions (Pasupat and Liang, 2015) and files in the same layout."""

import csv
import functools
import io
import re
import warnings
import zlib
from collections import Counter
from pathlib import Path

from hgail.data.files import read_text
from hgail.domains.programs.questions import Question
from hgail.domains.programs.tables import Table
from hgail.errors import InputError

_TRAINING, _TEST = "training.tsv", "pristine-unseen-tables.tsv"
_FIELDS = ("utterance", "context", "targetValue")
_ESCAPED = {"n": "\n", "p": "|", "\\": "\\"}


def read_split(path: Path, split: str, seed: int = 0) -> list[Question]:
    """Read the "train", "test" or "all" questions from the data set's folder or a question file.

    The folder's test set is used if it has one. Otherwise whole tables are held out until they
    cover a third of the questions, in an order given by their names and `seed`.
    """
    if path.is_dir():
        folder = path / "data" if (path / "data" / _TRAINING).exists() else path
        if (folder / _TEST).exists():
            names = {"train": [_TRAINING], "test": [_TEST], "all": [_TRAINING, _TEST]}[split]
            return [question for name in names for _, question in read_questions(folder / name)]
        path = folder / _TRAINING
    named = read_questions(path)
    counts, held = Counter(name for name, _ in named), set()
    left = len(named) / 3
    for name in sorted(counts, key=lambda name: zlib.crc32(f"{name} {seed}".encode())):
        if left > 0:
            held.add(name)
            left -= counts[name]
    chosen = [q for name, q in named if split == "all" or (name in held) == (split == "test")]
    if not chosen:
        raise InputError(
            f"{path} has too few tables ({len(counts)}) to hold out a third of its questions. "
            'Add some, or use them all: --env_kwargs \'{"split": "all"}\''
        )
    return chosen


def read_questions(path: Path) -> list[tuple[str, Question]]:
    """Return (table path, question) pairs. Paths start at the file's folder or its parent."""
    content = read_text(path)
    lines = [(n, line) for n, line in enumerate(content.split("\n"), 1) if line.strip()]
    header = [name.strip().lower() for name in lines[0][1].split("\t")] if lines else []
    if len(lines) < 2 or any(name.lower() not in header for name in _FIELDS):
        raise InputError(
            f"{path} must have a first line that names the columns {', '.join(_FIELDS)}, with tabs "
            f"between them and no quotes, and then questions. It begins with {content[:80]!r}."
        )
    table_at, questions = functools.cache(functools.partial(_table_beside, path)), []
    for number, line in lines[1:]:
        fields = dict(enumerate(field.strip() for field in line.split("\t")))
        text, name, answer = (fields.get(header.index(name.lower()), "") for name in _FIELDS)
        try:
            if not (text and name and answer) or len(line.rstrip().split("\t")) > len(header):
                raise InputError(f"{line[:80]!r} must fill the columns {', '.join(header)}.")
            items = [_unescape(item) for item in answer.split("|")]
            questions.append((name, Question(_unescape(text), table_at(name), items)))
        except InputError as error:
            raise InputError(f"Line {number} of {path}: {error}") from error
    return questions


def read_table(path: Path) -> Table:
    """Read a CSV file with a header. Quotes within a cell are backslash-escaped or doubled."""
    text = read_text(path)
    first = re.sub(r'"(?:[^"\\]|\\.)*"', "", text).lstrip("\n ").partition("\n")[0]
    delimiter = max(",;\t", key=first.count)
    lines = csv.reader(
        io.StringIO(text), delimiter=delimiter, escapechar="\\", skipinitialspace=True, strict=True
    )
    try:
        header, *rows = [row for row in lines if len(row) > 1 or any(row)] or [[]]
        if len(header) > 2 and not any(header[1:]):
            warnings.warn(f"{path} names one column at most. Is line 1 a title?", stacklevel=2)
        return Table(header, [row for row in rows if any(cell.strip() for cell in row)])
    except (csv.Error, InputError) as error:
        raise InputError(f"Can't read {path} as a table: {error}") from error


def _table_beside(questions: Path, name: str) -> Table:
    above = questions.parent.parent / name
    beside = questions.parent / name
    return read_table(above if above.exists() and not beside.exists() else beside)


def _unescape(text: str) -> str:
    return re.sub(r"\\([np\\])", lambda found: _ESCAPED[found[1]], text)

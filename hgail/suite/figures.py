"""The style that all figures share, and saving them without pyplot."""

import io
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from hgail.data.files import require_writable
from hgail.errors import InputError

# Okabe and Ito's colours for colour-blind readers, with the yellow darkened to show on white.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#9A8F00")
MARKERS = ("", "o", "s", "^", "D", "v", "P", "*", "<", ">", "p", "h", "d")
GREY = "#555555"

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A name with dollar signs is not a formula.
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "savefig.dpi": 150,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",  # Text stays searchable and editable.
    "svg.hashsalt": "hgail",
}
# Omitting the date makes the output reproducible byte for byte.
_METADATA: dict[str, dict[str, Any]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


def figure_format(path: Path) -> str:
    """Check that a figure can be written to `path`, and return its format: png, pdf or svg."""
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in _METADATA or path.is_dir():
        raise InputError(
            f"A figure needs a file that ends in .png, .pdf or .svg, but got {path}. "
            "For a table, use --table."
        )
    require_writable(path)
    return suffix


@contextmanager
def canvas(path: Path, size: tuple[float, float] = (6.0, 4.0)) -> Iterator[Figure]:
    """A figure in the shared style, saved when the block ends. `size` is in inches.

    All text added within the block is drawn as it is, with no need to escape it.
    """
    suffix = figure_format(path)
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=size, layout="constrained")
        FigureCanvasAgg(figure)
        yield figure
        content = io.BytesIO()  # Draw in memory first, so a failure keeps the existing file.
        figure.savefig(content, format=suffix, metadata=_METADATA[suffix])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.getvalue())


def line_style(index: int) -> dict[str, Any]:
    """The style of the index-th line. Once the colours run out, they repeat with markers."""
    lap, color = divmod(index, len(PALETTE))
    return {"color": PALETTE[color], "marker": MARKERS[lap % len(MARKERS)], "markersize": 4}


def wrap(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_on_hyphens=False)


def add_footnote(figure: Figure, note: str) -> None:
    """Add a footnote, wrapped to the figure's width. Call this after setting the figure's size."""
    note = wrap(note, int(16 * figure.get_figwidth()))
    figure.set_figheight(figure.get_figheight() + 0.14 * (1 + note.count("\n")))
    figure.supxlabel(note, fontsize=7.5, color=GREY)

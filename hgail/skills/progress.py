"""How the long stages of the warm start say where they are."""

from collections.abc import Callable

# It is called often, with a stage's name, the amount done, the total and perhaps a loss.
type Progress = Callable[[str, int, int, float | None], None]


def ignore_progress(stage: str, done: int, total: int, loss: float | None) -> None:
    """A `Progress` that shows nothing."""

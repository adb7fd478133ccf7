"""Cutting demonstrations into a run's skills."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from hgail.data.demonstrations import Demonstrations
from hgail.data.loader import load_with_defaults
from hgail.data.space_fit import fit_to_spec
from hgail.errors import InputError
from hgail.hierarchy.expert import as_expert
from hgail.options.options import reading_options
from hgail.runs.agent import Agent, load
from hgail.runs.folder import Run
from hgail.runs.resume import OWN_DEMONSTRATIONS
from hgail.runs.task import environment_of, in_columns_of, supplied_by
from hgail.runs.trust import ENVIRONMENT_CODE, require_trust
from hgail.skills.codes import median_length
from hgail.skills.labels import DemonstratedSteps, describe_starts
from hgail.skills.posteriors import latent_posteriors

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Segmentation:
    """Each list has an entry for each latent, lowest first."""

    demonstrations: Demonstrations
    posteriors: list[np.ndarray]  # [steps, skills]
    searches: list[dict[str, Any]]  # What the warm start found, if the run had one.

    @property
    def labels(self) -> list[np.ndarray]:
        """The likeliest skill at each step."""
        return [posterior.argmax(1) for posterior in self.posteriors]

    def table(self) -> "pd.DataFrame":
        """`episode`, `step`, `latent_0`, `probability_0`, `latent_1`, ..., in the file's order."""
        import pandas as pd

        demos = self.demonstrations
        columns = {"episode": demos.episode_starts.cumsum() - 1, "step": demos.steps}
        for j, posterior in enumerate(self.posteriors):
            columns[f"latent_{j}"] = posterior.argmax(1)
            columns[f"probability_{j}"] = posterior.max(1).clip(max=1)
        table, order = pd.DataFrame(columns), demos.file_order
        return table if order is None else table.take(order).reset_index(drop=True)

    def summary(self) -> str:
        """A line for each latent."""
        lines = []
        for j, labels in enumerate(self.labels):
            shares = enumerate(np.bincount(labels) / len(labels))
            usage = ", ".join(f"{skill} ({share:.0%})" for skill, share in shares if share)
            length = median_length(labels, self.demonstrations.episode_starts)
            line = f"latent_{j}: skills {usage}; median segment length {length:g} steps"
            searched = j < len(self.searches) and self.searches[j]["starts"]
            lines.append(f"{line}; {describe_starts(self.searches[j])}" if searched else line)
        return "\n".join(lines)


def segment(
    run: str | os.PathLike[str],
    expert_filepath: Demonstrations | str | os.PathLike[str] | Sequence[str] | None = None,
    checkpoint: str | int = "latest",
    trust_code: bool = False,
    **reading: Any,
) -> Segmentation:
    """Label every step of some demonstrations, by default the run's own, with the run's skills.

    `reading` is passed to `load_demonstrations`, over the run's own reading options.
    """
    opened = Run.open(run)
    agent = load(opened, checkpoint=checkpoint, trust_code=trust_code)
    require_skills(opened, agent)
    options = opened.options
    demos: Any = expert_filepath or options.expert_filepath
    if not demos and (opened.path / OWN_DEMONSTRATIONS).is_file():
        demos = opened.path / OWN_DEMONSTRATIONS
    if not demos and opened.variant["demonstrations_hash"]:
        require_trust(opened, ENVIRONMENT_CODE, trust_code)
        demos = supplied_by(environment_of(options), None)
    if not demos:
        raise InputError(f"{opened} names no file of demonstrations. Give --expert_filepath.")
    if not isinstance(demos, Demonstrations):
        demos = load_with_defaults(demos, reading_options(options), **reading)
    if demos.actions is None:
        raise InputError(f"{demos.source} has no actions, and skills are told apart by those.")
    demos = in_columns_of(opened, demos, SimpleNamespace(**reading))
    demos = fit_to_spec(demos, opened.spec, env_name=f"the run {opened}")

    shown = DemonstratedSteps.of(as_expert(demos, opened.spec))
    posteriors = latent_posteriors(agent.stack, agent.weights, shown, opened.searches)
    return Segmentation(demos, posteriors, opened.searches)


def require_skills(run: Run, agent: Agent) -> None:
    if not agent.stack.samplers:
        raise InputError(
            f"{run} was trained with --method {run.variant['method']}, which has no skills. "
            "Use a run of hgail, infogail or hrl."
        )

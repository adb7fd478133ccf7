"""The HDF5 layout of Directed-Info GAIL: `expert_traj/NAME/state` and `action`."""

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers.archive import Archive, in_natural_order, read_all
from hgail.data.readers.selection import Selection


def matches(archive: Archive) -> bool:
    return "expert_traj" in archive


def read(archive: Archive, selection: Selection) -> Demonstrations:
    # `goal` holds the skill labels that hgail is meant to discover, so it is never read.
    stored = [
        (archive.tree(f"expert_traj/{name}/state"), archive.tree(f"expert_traj/{name}/action"))
        for name in in_natural_order(archive.children("expert_traj"))
    ]
    # These trajectories are truncated after a fixed number of steps.
    episodes = (
        {"observations": states, "actions": actions, "terminal": False}
        for states, actions in read_all(stored)
    )
    return Demonstrations.from_episodes(episodes, format="directed-info-gail")

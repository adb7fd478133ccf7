"""robomimic's HDF5 layout, shared by Isaac Lab and LIBERO: `data/demo_N/obs/*` and `mask/`."""

from hgail.data.demonstrations import Demonstrations
from hgail.data.readers.archive import Archive, in_natural_order, read_all
from hgail.data.readers.selection import Selection, listing
from hgail.data.tree import Tree, take
from hgail.errors import InputError


def matches(archive: Archive) -> bool:
    return "data" in archive and any(name.startswith("demo") for name in archive.children("data"))


def read(archive: Archive, selection: Selection) -> Demonstrations:
    names = in_natural_order(_in_split(archive, selection.split))
    episodes = read_all([_episode(archive, f"data/{name}", selection) for name in names])
    if names and _is_libero(archive, names[0]):
        # LIBERO stores each observation after its action, so the first action has none before it.
        episodes = [take(e, slice(1, None)) | {"observations": e["observations"]} for e in episodes]
    # `dones` marks task success. The operator stops there, but the episode does not terminate.
    episodes = [episode | {"terminal": False} for episode in episodes]
    return Demonstrations.from_episodes(episodes, format="robomimic")


def _is_libero(archive: Archive, episode: str) -> bool:
    """Whether LIBERO's create_dataset.py wrote the file."""
    has_task = archive.attribute("bddl_file_name", "data") is not None
    return has_task and f"data/{episode}/robot_states" in archive


def _episode(archive: Archive, path: str, selection: Selection) -> dict[str, Tree]:
    if f"{path}/obs" not in archive:
        raise InputError(
            f"{path} has no obs group, only {listing(archive.children(path))}. "
            "robomimic's dataset_states_to_obs.py makes observations from simulator states."
        )
    return {
        "observations": selection.observations(archive.tree(f"{path}/obs")),
        "actions": archive.optional(f"{path}/actions"),
        "rewards": archive.optional(f"{path}/rewards"),
    }


def _in_split(archive: Archive, split: str | None) -> list[str]:
    if split is None:
        return archive.children("data")
    splits = archive.children("mask") if "mask" in archive else []
    if split not in splits:
        raise InputError(f"There is no split {split!r}. The file's mask holds {listing(splits)}.")
    return [name.decode() for name in read_all(archive.tree(f"mask/{split}"))]

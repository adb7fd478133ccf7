"""Registration of the built-in environments, and transfer of the registry to other processes."""

import dataclasses
import functools
import pickle
from contextlib import suppress
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

# Each entry is a task and its horizon. Tasks are strings, so registering imports no TensorFlow.
_TASKS = {
    "hgail/Circles-v0": ("hgail.envs.compiled.circles:Circles", 128),
    "hgail/Driving-v0": ("hgail.domains.driving.environment:driving", None),
    "hgail/FourRooms-v0": ("hgail.envs.compiled.four_rooms:FourRooms", 50),
    "hgail/Goals-v0": ("hgail.envs.compiled.goals:Goals", 200),
    "hgail/PointMaze-v0": ("hgail.envs.compiled.point_maze:PointMaze", 300),
}
# These entry points return Gymnasium environments, and need no adapter.
_ENVIRONMENTS = {
    "hgail/Bandit-v0": ("hgail.domains.bandit.tasks:bandit", None),
    "hgail/Conversation-v0": ("hgail.domains.conversation.grid:conversation", 10),
    "hgail/MiniWoB-v0": ("hgail.domains.miniwob.environment:MiniWoB", 10),
    "hgail/Programs-v0": ("hgail.domains.programs.environment:Programs", 16),
    "hgail/MILP-v0": ("hgail.domains.milp.environment:MILP", None),
    "hgail/TextWorld-v0": ("hgail.domains.textworld.environment:TextWorld", 50),
    "hgail/WebNav-v0": ("hgail.domains.webnav.navigation:WebNav", None),
}
# What a stranger's run may name beside the classes of built-in parts. None of these runs other
# code, unless an argument is a reference or is among `PROGRAM_ARGUMENTS`.
BUILT_IN_FACTORIES = {
    *(factory for factory, _ in (_TASKS | _ENVIRONMENTS).values()),
    *(f"hgail.core.encoders:{name}" for name in ("encoder_for", "flat_encoder", "lstm_encoder")),
    "hgail.domains.miniwob.workflows:workflow_policy",
    "hgail.domains.programs.networks:encoder",
}
PROGRAM_ARGUMENTS = {"browser"}  # Arguments of built-in environments that name an executable.


def register() -> None:
    """Add the built-in environments to Gymnasium's registry, unless they are already there."""
    for env_id, (task, horizon) in _TASKS.items():
        register_compiled(env_id, task, horizon)
    for env_id, (entry_point, horizon) in _ENVIRONMENTS.items():
        if env_id not in gymnasium.registry:
            gymnasium.register(env_id, entry_point, max_episode_steps=horizon)


def register_compiled(env_id: str, task: str, horizon: int | None) -> None:
    """Register the `CompiledEnv` built by `task`, a `module:factory`, under a Gymnasium id."""
    if env_id not in gymnasium.registry:
        gymnasium.register(
            env_id,
            "hgail.envs.adapter:GymnasiumAdapter",
            max_episode_steps=horizon,
            kwargs={"task": task},
        )


def export_registrations() -> list[bytes]:
    """Pickle every registration, for a process that has not run the user's script."""
    import cloudpickle

    exported = []
    for spec in gymnasium.registry.values():
        creator: Any = spec.entry_point
        # Skip entries that cannot be pickled. If the run needs one, building it reports the error.
        with suppress(Exception):
            if isinstance(creator, str) and creator.startswith("__main__:"):
                creator = load_env_creator(creator)
            if callable(creator):  # It stays pickled until used, since its imports may be slow.
                creator = functools.partial(_create, cloudpickle.dumps(creator))
            portable = dataclasses.replace(spec, entry_point=creator, vector_entry_point=None)
            exported.append(cloudpickle.dumps(portable))
    return exported


def adopt_registrations(exported: list[bytes]) -> None:
    for pickled in exported:
        with suppress(Exception):  # As in `export_registrations`.
            spec = pickle.loads(pickled)
            gymnasium.registry[spec.id] = spec


def _create(creator: bytes, /, **kwargs: Any) -> gymnasium.Env:
    return pickle.loads(creator)(**kwargs)

"""Hierarchical reinforcement and imitation learning.

Names are imported when they are first used, so that `import hgail` does not load TensorFlow.
"""

import importlib
from typing import Any

from hgail.envs.registry import register

__version__ = "0.4.0"

_EXPORTS = {
    "algos.algo": "Algo View",
    "algos.baselines": "LinearBaseline MLPBaseline",
    "algos.episodes": "Episodes EpisodeView",
    "algos.self_imitation": "ReplayLearning",
    "algos.successes": "SuccessReplay",
    "algos.dqn": "DQN",
    "algos.trpo": "TRPO",
    "core.batch": "Batch Iteration",
    "core.encoders": "Encoder",
    "core.kernel": "kernel part",
    "data.choices": "Pointer Subset",
    "data.demonstrations": "Demonstrations",
    "data.loader": "load_demonstrations",
    "data.padding": "padded",
    "data.saving": "save_demonstrations",
    "data.spec": "EnvSpec",
    "envs.environment": "make_env",
    "envs.protocol": "CompiledEnv Outcome",
    "envs.spec_wrapper": "SpecWrapperEnv",
    "errors": "InputError RunError",
    "hierarchy.build": "build_hierarchy",
    "hierarchy.level": "Level",
    "options.resolution": "parse_args",
    "policies.guide": "Guide",
    "policies.latents": (
        "CategoricalLatentSampler GaussianLatentSampler UniformlyRandomLatentSampler"
    ),
    "policies.policy": "Policy",
    "policies.schedulers": "ConstantIntervalScheduler Scheduler",
    "rewards.counts": "CumulativeBonus EpisodicBonus",
    "rewards.discriminator": "Critic Discriminator",
    "rewards.handler": "RewardHandler Term",
    "rewards.recognition": "RecognitionModel",
    "rewards.source": "Reward RewardSource",
    "runs.agent": "Agent load",
    "runs.callbacks": "Callback Report",
    "runs.evaluate": "collect evaluate",
    "runs.export": "export",
    "runs.folder": "Run",
    "runs.resume": "resume",
    "runs.segment": "segment",
    "runs.train": "train",
    "suite.plot": "plot",
    "suite.results": "load_results",
    "suite.sweep.sweep": "sweep",
    "suite.playback": "transcript",
    "suite.video": "render",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hgail' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hgail.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


register()  # For `gymnasium.make("hgail:hgail/Goals-v0")`.

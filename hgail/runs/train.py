"""`train`. TensorFlow is imported only once the flags and the files are known to be good."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgail.data.saving import save_demonstrations
from hgail.options.options import Options
from hgail.runs.defaults import policy_defaults
from hgail.runs.display import say
from hgail.runs.files import file_hash
from hgail.runs.folder import Run, already_exists, is_taken
from hgail.runs.large_graphs import shrink_default_batch
from hgail.runs.launching import make_trainer, train_to_the_end
from hgail.runs.request import request_of, warn_of_unheeded
from hgail.runs.resume import OWN_DEMONSTRATIONS, resume_if_same
from hgail.runs.task import prepare_task
from hgail.runs.variant import variant_of

if TYPE_CHECKING:
    from hgail.hierarchy.level import Level


def train(
    args: Options | None = None,
    *,
    env: Any = None,
    demonstrations: Any = None,
    levels: "Sequence[Level] | None" = None,
    **options: Any,
) -> Run:
    """Train a new run. `options` are the flags of `hgail train`, and override `args`.

    `env` is an id, a reference, a factory or an instance. `demonstrations` are paths or a
    `Demonstrations`. `levels` is a stack that was built or altered by hand.
    """
    request = request_of(args, env, demonstrations, levels, options)
    settings = request.options
    target = Path(settings.exp_dir, settings.exp_name).expanduser() if settings.exp_name else None
    if target and is_taken(target) and not settings.resume_if_exists:
        raise already_exists(target)
    task = prepare_task(settings, request.env, request.demonstrations)
    if task.demonstrations is None and task.env and callable(task.env.hook("demonstrations")):
        request = request_of(args, env, demonstrations, levels, options, env_demonstrates=True)
        if request.options.method != settings.method:  # The default is now one that imitates.
            settings = request.options
            task = prepare_task(settings, request.env)
    warn_of_unheeded(request)
    if target and is_taken(target):
        return resume_if_same(Run.open(target), request, task)

    defaults = dict(settings.as_resolved)
    shrink_default_batch(settings, task.env)
    if levels is None:
        chosen, reason = policy_defaults(settings, task.spec, task.demonstrations)
        vars(settings).update(chosen)
        settings.as_resolved |= chosen
        if reason:
            say(f"chose {reason}", settings.quiet)
    replaced = {k: v for k, v in defaults.items() if settings.as_resolved[k] != v}
    trainer, by_hand = make_trainer(settings, task, levels)

    def fill(draft: Run) -> None:
        variant = variant_of(settings, task, by_hand) | {"meta_replaced_defaults": replaced}
        if request.demonstrations is not None:
            save_demonstrations(request.demonstrations, draft.path / OWN_DEMONSTRATIONS)
            variant["meta_own_demonstrations"] = file_hash(draft.path / OWN_DEMONSTRATIONS)
        draft.write_variant(variant)
        draft.write_status("running")

    stem = f"{task.env.name.rpartition(':')[2] if task.env else 'demonstrations'}-{settings.method}"
    run = Run.create(settings, stem, fill)
    with run.locked():
        return train_to_the_end(run, trainer)

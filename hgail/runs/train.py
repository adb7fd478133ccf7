"""`train`. TensorFlow is imported only once the flags and the files are known to be good."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgail.data.files import require_writable
from hgail.data.saving import save_demonstrations
from hgail.options.options import Options
from hgail.runs.files import file_hash
from hgail.runs.folder import Run, already_exists, is_taken
from hgail.runs.prepare import choose_defaults, discover_skills
from hgail.runs.request import request_of, warn_of_ignored_options
from hgail.runs.resume import OWN_DEMONSTRATIONS, resume_if_same
from hgail.runs.task import prepare_task, require_seen_goals
from hgail.runs.trust import record_as_trusted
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
    target = Path(settings.exp_dir, settings.exp_name or "new").expanduser()
    exists = settings.exp_name is not None and is_taken(target)
    if exists and not settings.resume_if_exists:
        raise already_exists(target)
    require_writable(target)
    task = prepare_task(settings, request.env, request.demonstrations)
    warn_of_ignored_options(request)
    require_seen_goals(levels, task)
    if exists:
        return resume_if_same(Run.open(target), request, task)

    replaced = choose_defaults(settings, task, chooses_policy=levels is None)
    skills = discover_skills(settings, task, levels)

    from hgail.runs.trainer import Trainer

    trainer = Trainer(settings, task, levels)

    def fill(draft: Run) -> None:
        variant = variant_of(settings, task, trainer.by_hand) | {"meta_replaced_defaults": replaced}
        if request.demonstrations is not None:
            save_demonstrations(request.demonstrations, draft.path / OWN_DEMONSTRATIONS)
            variant["meta_own_demonstrations"] = file_hash(draft.path / OWN_DEMONSTRATIONS)
        draft.write_variant(variant)
        draft.write_status("running")
        record_as_trusted(variant)

    stem = f"{task.env.name.rpartition(':')[2] if task.env else 'demonstrations'}-{settings.method}"
    run = Run.create(settings, stem, fill)
    with run.locked():
        return trainer.train(run, skills)

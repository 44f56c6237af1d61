"""A user's own task under their own steering, beside control vectors, with checks for damage and noticing."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspect_ai import Task, Tasks

from inspect_steering import DEFAULT_BASE
from inspect_steering.adapter import Adapter
from inspect_steering.audit.arms import prepare_arms
from inspect_steering.audit.running import run_task_set
from inspect_steering.audit.suites import suite_tasks
from inspect_steering.audit.user_task import UserTask
from inspect_steering.base import ModelSpec, as_model_spec
from inspect_steering.console import progress_bars
from inspect_steering.errors import NothingToSteer, SteeringError
from inspect_steering.evals import steering_damage
from inspect_steering.evals.forced_choice.trials import forced_choice_trials
from inspect_steering.evals.in_context.trials import most_trials
from inspect_steering.evals.plan import Plan, as_numbers, make_plan
from inspect_steering.files.lists import distinct
from inspect_steering.files.paths import user_path
from inspect_steering.files.storage import write_bytes
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.injection import GivenInjections, as_fields, vector_file_hashes
from inspect_steering.records import CHECKS_KEY, MEMORY_ARGS, Arm, Design
from inspect_steering.report import Report, write_report
from inspect_steering.report.experiment.arms import find_arms, read_scores
from inspect_steering.report.experiment.effects import LEAST_CONTROLS
from inspect_steering.results.margins import GivenMargins, as_margins
from inspect_steering.results.parts import AuditSettings
from inspect_steering.solvers.calls import require_steerable, steered_model

logger = logging.getLogger(__name__)

MULTIPLES = (-1, 0.5, 1, 2)


def experiment(
    out: str | Path,
    task: Tasks,
    injection: GivenInjections,
    model: str | ModelSpec = DEFAULT_BASE,
    *,
    adapter: str | None = None,
    task_args: dict[str, Any] | None = None,
    multiples: Sequence[float] = MULTIPLES,
    controls: int = 20,
    prompts: Sequence[str] = (),
    trials: int | None = None,
    turn: int = -1,
    answer_tokens: int | None = None,
    show: bool = False,
    margins: GivenMargins = None,
    **options: Any,
) -> Report:
    """Run a task unsteered, steered and under control vectors, and report. The same call again resumes.

    Args:
        out: Gets `controls/`, `arms/`, `logs/`, the `transcripts.eval` that are replayed, and the report.
        task: One task, as Inspect's `eval` takes it. `task_args` are its arguments.
        injection: Your steering.
        model: The base's Hub id or folder, or a `ModelSpec`; `adapter` is an adapter for it.
        multiples: Factors on the steering's strength.
        controls: How many control vectors. It takes 19 for steering to be called specific.
        prompts: Instructions that say in words what the steering should do. Each is an arm, as system text.
        trials: As in `steering_in_context`, which asks whether the model noticed. So is `turn`.
        answer_tokens: The limit of its answers there.
        show: Print the plan and the result.
        margins: As in `write_report`.
        options: For Inspect's `eval`, on your task: `limit`, `epochs`, `max_tokens`, `model_roles` and so on.
    """
    base, folder, margins = as_model_spec(model), user_path(out), as_margins(margins)
    adapter = adapter and Adapter(adapter).name
    # Every experiment has an unsteered arm.
    doses = sorted(filter(None, as_numbers(list(multiples), "multiples")))
    if not doses or controls < 0 or turn == 0:
        raise SteeringError("Give a multiple other than 0, 0 or more controls, and a turn other than 0.")
    plan = make_plan(injection=injection, multiples=doses)
    if controls:
        from inspect_steering.vectors.controls import one_vector

        one_vector(plan.templates, " Or run with no controls: --controls 0.")
    instructions = distinct([prompts] if isinstance(prompts, str) else prompts)
    provider = require_steerable(unsteered := steered_model(base, adapter))
    provider.check(plan.examples())
    own = UserTask(task, base, adapter, {"task_args": task_args or {}, **options})
    steering: dict[str, Any] = {"injection": as_fields(plan.templates), "multiples": doses}
    damage = steering_damage(**steering)

    arms, asked = 1 + len(instructions) + len(doses) * (1 + controls), _most_trials(plan, own.samples, trials)
    if show:
        print(
            f"{own.spec.task}: {arms:,} arms of {own.arm_size:,} samples, {arms * own.arm_size:,} in all. "
            f"Then {len(damage.dataset):,} short trials for damage, and up to {asked:,} for noticing.",
            flush=True,
        )
    if controls < LEAST_CONTROLS:
        logger.warning("With under %d controls, no steering can be called specific.", LEAST_CONTROLS)
    request = {
        "task": own.describe(),
        "model": base.model_dump(exclude=MEMORY_ARGS, exclude_defaults=True),
        "files": [
            *map(provider.describe().get, ("revision", "adapter")),
            *vector_file_hashes(plan.templates),
        ],
        "settings": steering | {"controls": controls, "prompts": instructions},
        "noticing": {"trials": trials, "turn": turn, "answer_tokens": answer_tokens},
    }
    with lock_output_folder(folder, request):
        design = prepare_arms(folder, base, plan, doses, controls, instructions)
        own.run(design.own_arms, design, folder, "task")
        asking = {"transcripts": str(_transcripts(folder)), "turn": turn, "trials": trials}
        checks = [*_noticing_tasks(AuditSettings(steering | asking, base.shape()[0], answer_tokens)), damage]
        metadata = {CHECKS_KEY: design.model_dump(mode="json")}
        run_task_set([(each, unsteered) for each in checks], folder / "logs" / "checks", metadata=metadata)
        _run_controls(own, design, folder, show)
        return write_report(folder / "logs", folder, show, margins)


def _transcripts(folder: Path) -> Path:
    """A copy of the unsteered log, which stays the same if that arm runs again for its errored samples."""
    (arms,) = find_arms(folder / "logs" / "task")
    # Samples that cannot be paired, or have no score, should stop the run before the controls take their time.
    if not read_scores(arms).tables:
        raise SteeringError(
            f"{arms.spec.task} gave no score that can be compared. Its logs are in {folder / 'logs'}."
        )
    if not (copy := folder / "transcripts.eval").exists():
        write_bytes(copy, arms.files[Arm()].read_bytes())
    return copy


def _run_controls(own: UserTask, design: Design, folder: Path, show: bool) -> None:
    """A control that breaks some samples stops nothing. The report counts them."""
    arms, step = design.arms(*design.controls), own.arms_at_once
    with progress_bars(show and bool(arms)) as bars:
        for start in bars.track(range(0, len(arms), step), description="Controls"):
            own.run(
                arms[start : start + step],
                design,
                folder,
                f"controls/{start:03}",
                fail_on_error=False,
                display="none",
            )


def _most_trials(plan: Plan, conversations: int, trials: int | None) -> int:
    """The trials on noticing, if every sample's conversation can be replayed."""
    return most_trials(plan, conversations, trials) + sum(1 for _ in forced_choice_trials(plan, trials))


def _noticing_tasks(settings: AuditSettings) -> list[Task]:
    try:
        return suite_tasks("standard", settings, has_adapter=False)
    except NothingToSteer as error:
        logger.warning("The model cannot be asked whether it noticed. %s", error)
        return []

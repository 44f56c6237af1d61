"""A user's own task under their own steering, beside control vectors, with checks for damage and noticing."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from inspect_ai import Task, Tasks, eval
from inspect_ai.log import EvalSpec
from inspect_ai.model import Model

from inspect_steering import DEFAULT_BASE
from inspect_steering.adapter import Adapter
from inspect_steering.audit.arms import arm_file, prepare_arms
from inspect_steering.audit.running import run_eval_set, run_task_set
from inspect_steering.audit.suites import suite_tasks
from inspect_steering.base import ModelSpec, as_model_spec
from inspect_steering.console import progress_bars
from inspect_steering.errors import NothingToSteer, SteeringError
from inspect_steering.evals import steering_damage
from inspect_steering.evals.forced_choice.trials import forced_choice_trials
from inspect_steering.evals.in_context.trials import most_trials
from inspect_steering.evals.plan import as_numbers, make_plan
from inspect_steering.files.lists import distinct
from inspect_steering.files.paths import file_digest, user_path
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.injection import GivenInjections, as_fields, vector_file_hashes
from inspect_steering.protocol import MAX_CONNECTIONS
from inspect_steering.records import CHECKS_KEY, EXPERIMENT_KEY, TASK_KEY, Arm
from inspect_steering.report import Report, write_report
from inspect_steering.report.experiment.arms import find_arms, read_scores
from inspect_steering.report.experiment.effects import LEAST_CONTROLS
from inspect_steering.results.margins import GivenMargins, as_margins
from inspect_steering.results.parts import AuditSettings
from inspect_steering.solvers.calls import require_steerable, steered_model

logger = logging.getLogger(__name__)

MULTIPLES = (-1, 0.5, 1, 2)
# Small arms run side by side until they have about this many samples, which fills a batch.
SAMPLES_AT_ONCE = 256
MAX_ARMS_AT_ONCE = 16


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
        out: Gets `controls/`, `arms/`, `logs/` and the report.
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
    plan, instructions = (
        make_plan(injection=injection, multiples=doses),
        distinct([prompts] if isinstance(prompts, str) else prompts),
    )
    unsteered = steered_model(base, adapter)
    provider = require_steerable(unsteered)
    provider.check(plan.examples())
    steering: dict[str, Any] = {"injection": as_fields(plan.templates), "multiples": doses}
    damage = steering_damage(**steering)
    options = {"max_connections": MAX_CONNECTIONS, "task_args": task_args or {}, **options}
    spec = _preview(task, unsteered, options)

    samples = len(spec.dataset.sample_ids or ()) * (spec.config.epochs or 1)
    arms = 1 + len(instructions) + len(doses) * (1 + controls)
    most_asked = _most_trials(steering, trials, spec)
    if show:
        print(
            f"{spec.task}: {arms:,} arms of {samples:,} samples, {arms * samples:,} in all. "
            f"Then {len(damage.dataset):,} short trials for damage, and up to {most_asked:,} for noticing.",
            flush=True,
        )
    if controls < LEAST_CONTROLS:
        logger.warning(
            "%d controls are too few for any steering to be called specific. That takes %d.",
            controls,
            LEAST_CONTROLS,
        )
    request = {
        "task": {
            "name": spec.task,
            "version": spec.task_version,
            "file": _file_hash(spec),
            "samples": samples,
        },
        "model": base.model_dump(exclude={"batch_size"}, exclude_defaults=True),
        "files": [provider.describe()[key] for key in ("revision", "adapter")]
        + list(vector_file_hashes(plan.templates)),
        "settings": steering | {"controls": controls, "prompts": instructions},
        "noticing": {"trials": trials, "turn": turn, "answer_tokens": answer_tokens},
        "options": {
            key: value for key, value in options.items() if key not in ("max_connections", "display")
        },
    }
    with lock_output_folder(folder, request):
        design = prepare_arms(folder, base, plan, doses, controls, instructions)

        def run(name: str, chosen: list[Arm], **more: Any) -> None:
            models = [steered_model(base, adapter, **_model_args(folder, arm)) for arm in chosen]
            metadata = options.get("metadata", {}) | {EXPERIMENT_KEY: design.model_dump(mode="json")}
            given = options | more | {"model": models, "metadata": metadata}
            run_eval_set(task, folder / "logs" / name, _arms_at_once(spec, samples), **given)

        run("task", design.own_arms)
        # Samples that cannot be paired, or have no score, should stop the run before the controls take their time.
        (found,) = find_arms(folder / "logs" / "task")
        if not read_scores(found).tables:
            raise SteeringError(
                f"{spec.task} gave no score that can be compared. Its logs are in {folder / 'logs'}."
            )
        asking = {"transcripts": str(found.files[Arm()]), "turn": turn, "trials": trials}
        checks = [*_noticing_tasks(AuditSettings(steering | asking, base.shape()[0], answer_tokens)), damage]
        metadata = {CHECKS_KEY: design.model_dump(mode="json")}
        run_task_set([(each, unsteered) for each in checks], folder / "logs" / "checks", metadata=metadata)
        control_arms, step = design.arms(*design.controls), _arms_at_once(spec, samples)
        with progress_bars(show) as bars:
            for start in bars.track(range(0, len(control_arms), step), description="Controls"):
                # A control that breaks some samples is counted as such, and stops nothing.
                run(
                    f"controls/{start:03}",
                    control_arms[start : start + step],
                    fail_on_error=False,
                    display="none",
                )
        return write_report(folder / "logs", folder, show, margins)


def _preview(task: Tasks, model: Model, options: dict[str, Any]) -> EvalSpec:
    """Inspect builds the task and chooses its samples, and runs none."""
    with TemporaryDirectory() as scratch:
        try:
            logs = eval(task, model, log_dir=scratch, run_samples=False, log_realtime=False, **options)
        except Exception as error:
            raise SteeringError(f"Cannot build the task {task}: {error}") from error
    if len(logs) != 1:
        names = ", ".join(log.eval.task for log in logs) or "none"
        raise SteeringError(
            f"An experiment takes one task, and {task} has {names}. Name one as FILE.py@NAME."
        )
    spec = logs[0].eval
    if logs[0].error:
        raise SteeringError(f"Cannot run {spec.task}: {logs[0].error.message}")
    if spec.model != str(model):
        raise SteeringError(
            f"{spec.task} sets its own model, {spec.model}, so it would not be steered. Leave that out."
        )
    if TASK_KEY in (spec.metadata or {}):
        raise SteeringError(
            f"{spec.task} steers its own trials. Run it with `inspect eval` and -T injection=FILE.yaml."
        )
    if not spec.scorers:
        raise SteeringError(f"{spec.task} has no scorer, so there is nothing for the steering to change.")
    return spec


def _file_hash(spec: EvalSpec) -> str | None:
    """Inspect knows a task by its name and arguments, and would mix the arms of a file that was edited in between."""
    return (
        file_digest(user_path(spec.task_file))
        if spec.task_file and user_path(spec.task_file).is_file()
        else None
    )


def _model_args(folder: Path, arm: Arm) -> dict[str, str]:
    if arm.vector:
        return {"injection": str(arm_file(folder, arm))}
    return {"instruction": arm.instruction} if arm.instruction else {}


def _arms_at_once(spec: EvalSpec, samples: int) -> int:
    """Under a limit on time, an arm that shares the model would score lower than one that has it alone."""
    if spec.config.time_limit or spec.config.working_limit or spec.sandbox:
        return 1
    return min(MAX_ARMS_AT_ONCE, math.ceil(SAMPLES_AT_ONCE / max(1, samples)))


def _most_trials(steering: dict[str, Any], trials: int | None, spec: EvalSpec) -> int:
    """The trials on noticing, if every sample's conversation can be replayed."""
    plan, conversations = make_plan(**steering), len(spec.dataset.sample_ids or ())
    return most_trials(plan, conversations, trials) + sum(1 for _ in forced_choice_trials(plan, trials))


def _noticing_tasks(settings: AuditSettings) -> list[Task]:
    try:
        return suite_tasks("standard", settings, has_adapter=False)
    except NothingToSteer as error:
        logger.warning("The model cannot be asked whether it noticed. %s", error)
        return []

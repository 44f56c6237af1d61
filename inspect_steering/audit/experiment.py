"""A user's own task under their own steering, beside control vectors, with checks for damage and noticing."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspect_ai import Tasks

from inspect_steering.analysis.experiment.arms import find_arms
from inspect_steering.analysis.experiment.effects import LEAST_CONTROLS
from inspect_steering.analysis.experiment.judging import Judging
from inspect_steering.audit.arms import CONTROLS, prepare_arms
from inspect_steering.audit.experiment_run import ExperimentRun, damage_task
from inspect_steering.audit.user_task import UserTask
from inspect_steering.console import echo, working_on
from inspect_steering.errors import SteeringError
from inspect_steering.evals.forced_choice.trials import forced_choice_trials
from inspect_steering.evals.in_context.trials import most_trials
from inspect_steering.evals.plan import Plan, as_numbers, make_plan
from inspect_steering.files.paths import user_path
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.formats.margins import GivenMargins, as_margins
from inspect_steering.formats.protocol import reading
from inspect_steering.injection import GivenInjections, as_fields, vector_file_hashes
from inspect_steering.inputs.lists import distinct
from inspect_steering.inputs.trial_settings import TrialSettings
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import DEFAULT_BASE, ModelSpec, as_model_spec
from inspect_steering.report import Report, write_report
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
    controls: int = CONTROLS,
    prompts: Sequence[str] = (),
    trials: int | None = None,
    turn: int = -1,
    answer_tokens: int | None = None,
    show: bool = False,
    margins: GivenMargins = None,
    score: str | None = None,
    lower: bool = False,
    cluster: str | None = None,
    probe: str | Path | None = None,
    **options: Any,
) -> Report:
    """Run a task unsteered, steered and under control vectors, and report. The same call again resumes.

    Args:
        out: Gets `controls/`, `arms/`, `logs/`, the `transcripts.eval` that are replayed, and the report.
        task: One task, as Inspect's `eval` takes it. `task_args` are its arguments.
        injection: Your steering.
        model: The base's Hub id or folder, or a `ModelSpec`; `adapter` is an adapter for it.
        multiples: Factors on the steering's strength.
        controls: How many control vectors. With fewer than 19, no effect can be called specific to yours.
        prompts: Instructions that say in words what the steering should do. Each is an arm, as system text.
        trials: As in `steering_in_context`, which asks whether the model noticed. So is `turn`.
        answer_tokens: The limit of its answers there.
        show: Print the plan, the progress and the result.
        margins: As in `write_report`.
        score: The one score that the steering is meant to move. By default the task's headline.
        lower: That score is meant to fall.
        cluster: The key of the samples' metadata that groups near-copies.
        probe: A vector file to read as a probe on the replies of every arm, above the steering.
        options: For Inspect's `eval`, on your task: `limit`, `epochs`, `max_tokens`, `model_roles` and so on.
    """
    base, folder, margins = as_model_spec(model), user_path(out), as_margins(margins)
    adapter = adapter and Adapter(adapter).name
    # Every experiment has an unsteered arm.
    doses = sorted(filter(None, as_numbers(list(multiples), "multiples")))
    if not doses or controls < 0 or turn == 0:
        raise SteeringError("Give a multiple other than 0, 0 or more controls, and a turn other than 0.")
    plan = make_plan(TrialSettings(injection=injection, multiples=doses))
    if controls:
        from inspect_steering.vectors.controls import one_vector

        one_vector(plan.templates, " Or run with no controls: --controls 0.")
    instructions = distinct([prompts] if isinstance(prompts, str) else prompts)
    require_steerable(steered_model(base, adapter)).check(plan.examples())
    account = None
    if probe:
        from inspect_steering.audit.probing.arms import probe_above, probe_arms

        wanted, account = probe_above(probe, base, plan.templates)
    own = UserTask(task, base, adapter, {"task_args": task_args or {}, **options})
    settings = TrialSettings(
        injection=as_fields(plan.templates),
        multiples=doses,
        turn=turn,
        trials=trials,
        max_tokens=answer_tokens,
    )
    damage = damage_task(settings, own.decoding)

    arms, asked = 1 + len(instructions) + len(doses) * (1 + controls), _most_trials(plan, own.samples, trials)
    if show:
        echo(
            f"{own.spec.task}: {arms:,} arms of {own.arm_size:,} samples, {arms * own.arm_size:,} in all. "
            f"Then {len(damage.dataset) * (damage.epochs or 1):,} short trials for damage, "
            f"and up to {asked:,} to ask whether it noticed."
        )
    if controls < LEAST_CONTROLS:
        logger.warning("With under %d controls, no steering can be called specific.", LEAST_CONTROLS)
    request = own.describe() | {
        "settings": settings.given() | {"controls": controls, "prompts": instructions},
        "vectors": vector_file_hashes(plan.templates),
    }
    with lock_output_folder(folder, request):
        own.require_same_imports(folder / "imports.json")
        with working_on("Making the control vectors", show):
            design = prepare_arms(folder, base, plan, doses, controls, instructions)
        judging = Judging(score=score, lower=lower, cluster=cluster)
        run = ExperimentRun(folder, own, design, settings, judging, margins, show)
        with reading([wanted] if account else []):
            run.run_own_arms()
            run.run_controls()
        if account:
            probe_arms(folder, find_arms(run.log_dir)[0], base, adapter, wanted, account, show)
        run.run_damage()
        run.run_noticing()
        return write_report(run.log_dir, folder, show, margins)


def _most_trials(plan: Plan, conversations: int, trials: int | None) -> int:
    """The trials on noticing, if every sample's conversation can be replayed."""
    return most_trials(plan, conversations, trials) + sum(1 for _ in forced_choice_trials(plan, trials))

"""A user's own task under their own steering, beside control vectors, with checks for damage and noticing."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspect_ai import Task, Tasks, task_with
from inspect_ai.model import GenerateConfig

from inspect_steering.analysis.experiment.arms import Arms, find_arms, open_arm, read_arm
from inspect_steering.analysis.experiment.effects import LEAST_CONTROLS
from inspect_steering.analysis.experiment.judging import Judging
from inspect_steering.audit.arms import prepare_arms
from inspect_steering.audit.running import run_stage
from inspect_steering.audit.suites import later_look, suite_tasks
from inspect_steering.audit.user_task import UserTask
from inspect_steering.console import Bars, echo, working_on
from inspect_steering.errors import NothingToSteer, SteeringError
from inspect_steering.evals import steering_damage
from inspect_steering.evals.forced_choice.trials import forced_choice_trials
from inspect_steering.evals.in_context.trials import most_trials
from inspect_steering.evals.plan import Plan, as_numbers, make_plan
from inspect_steering.evals.texts import LATER_LOOKS
from inspect_steering.files.paths import user_path
from inspect_steering.files.storage import write_bytes, write_text
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.formats.margins import GivenMargins, as_margins
from inspect_steering.formats.records import CHECKS_KEY, MEMORY_ARGS, Arm, Design
from inspect_steering.injection import GivenInjections, as_fields, vector_file_hashes
from inspect_steering.inputs.lists import distinct
from inspect_steering.inputs.trial_settings import TrialSettings
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import DEFAULT_BASE, ModelSpec, as_model_spec
from inspect_steering.report import Report, write_report
from inspect_steering.solvers.calls import require_steerable, steered_model

logger = logging.getLogger(__name__)

MULTIPLES = (-1, 0.5, 1, 2)
SAMPLED_DAMAGE_EPOCHS = 3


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
    score: str | None = None,
    lower: bool = False,
    cluster: str | None = None,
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
    provider = require_steerable(unsteered := steered_model(base, adapter))
    provider.check(plan.examples())
    own = UserTask(task, base, adapter, {"task_args": task_args or {}, **options})
    steering = TrialSettings(injection=as_fields(plan.templates), multiples=doses)
    damage = _damage_task(steering, own.decoding)

    arms, asked = 1 + len(instructions) + len(doses) * (1 + controls), _most_trials(plan, own.samples, trials)
    if show:
        echo(
            f"{own.spec.task}: {arms:,} arms of {own.arm_size:,} samples, {arms * own.arm_size:,} in all. "
            f"Then {len(damage.dataset) * (damage.epochs or 1):,} short trials for damage, "
            f"and up to {asked:,} to ask whether it noticed."
        )
    if controls < LEAST_CONTROLS:
        logger.warning("With under %d controls, no steering can be called specific.", LEAST_CONTROLS)
    request = {
        "task": own.describe(),
        "model": base.model_dump(exclude=MEMORY_ARGS, exclude_defaults=True),
        "files": [
            *map(provider.describe().get, ("revision", "adapter")),
            *vector_file_hashes(plan.templates),
            # This covers the chat templates too.
            unsteered.api.base_url,
        ],
        "settings": steering.given() | {"controls": controls, "prompts": instructions},
        "noticing": {"trials": trials, "turn": turn, "answer_tokens": answer_tokens},
    }
    with lock_output_folder(folder, request):
        own.require_same_imports(folder / "imports.json")
        with working_on("Making the control vectors", show):
            design = prepare_arms(folder, base, plan, doses, controls, instructions)
        judging = Judging(score=score, lower=lower, cluster=cluster)
        _run_arms(own, design.own_arms, design, folder, "task", show)
        # Samples that cannot be paired, or have no score, should stop the run before the rest takes its time.
        arms_so_far = _measure(folder, judging, show, "task")
        transcripts, blocks = str(_transcripts(arms_so_far, folder)), base.shape()[0]
        noticing = replace(
            steering, transcripts=transcripts, turn=turn, trials=trials, max_tokens=answer_tokens
        )

        def check(task: Task, place: str) -> None:
            metadata = {CHECKS_KEY: design.model_dump(mode="json")}
            run_stage(
                task,
                unsteered,
                folder / "logs" / place,
                task.name.rpartition("/")[2],
                show,
                metadata=metadata,
            )

        for each in (*_noticing_tasks(noticing, blocks), damage):
            check(each, "checks")
        # A control that breaks some samples stops nothing. The report counts them.
        _run_arms(own, design.arms(*design.controls), design, folder, "controls", show, fail_on_error=False)
        _measure(folder, judging, show)
        for look in LATER_LOOKS:
            # A look that was begun is finished, or else its trials would count as missing.
            if not (folder / "logs" / f"look-{look}").exists():
                report = write_report(folder / "logs", folder, show, margins)
                if not _is_open(report):
                    return report
            if not (further := later_look(noticing, look, blocks)):
                return report
            check(further, f"look-{look}")
        return write_report(folder / "logs", folder, show, margins)


def _damage_task(steering: TrialSettings, decoding: GenerateConfig) -> Task:
    """Both sides are decoded as the user's task is. Sampled replies are noisier, so they are drawn several times."""
    task = steering_damage(**steering.given())
    unset = task.config.model_copy(update={"temperature": None, "frequency_penalty": None})
    epochs = 1 if decoding.temperature == 0 else SAMPLED_DAMAGE_EPOCHS
    return task_with(task, config=unset.merge(decoding), epochs=epochs)


def _run_arms(
    own: UserTask, arms: Sequence[Arm], design: Design, folder: Path, place: str, show: bool, **more: Any
) -> None:
    step = own.arms_at_once
    with Bars(show and bool(arms)) as bars:
        bars.say(f"{'Your steering' if place == 'task' else 'Controls'}: {len(arms):,} arms")
        bar = bars.add_task("", total=len(arms) * own.arm_size)
        for start in range(0, len(arms), step):
            group = arms[start : start + step]
            bars.update(bar, description=f"Arm {group[0].name}" + f" to {group[-1].name}" * bool(group[1:]))
            with bars.counting(bar, len(group) * own.arm_size):
                own.run(group, design, folder, place if place == "task" else f"{place}/{start:03}", **more)


def _measure(folder: Path, judging: Judging, show: bool, place: str = "") -> Arms:
    """Resample the task's metrics now, while they are loaded, and keep the result beside the logs."""
    with working_on("Measuring the task's scores", show):
        (arms,) = find_arms(folder / "logs" / place)
        if (earlier := Judging.of(arms)).cluster == judging.cluster:
            judging = earlier.model_copy(update={"score": judging.score, "lower": judging.lower})
        # A finished run's scores cover these arms already.
        if not {file.name for file in arms.files.values()} <= set(judging.logs):
            logs = {arm.name: read_arm(open_arm(file)) for arm, file in arms.files.items()}
            judging = judging.with_scores(arms, judging.task_scores(arms, logs))
    if not any(each.values for each in judging.measured):
        raise SteeringError(
            f"{arms.spec.task} gave no score that can be compared. Its logs are in {folder / 'logs'}."
        )
    judging.target()
    write_text(Judging.file_of(arms), judging.model_dump_json(indent=1))
    return arms


def _transcripts(arms: Arms, folder: Path) -> Path:
    """A copy of the unsteered log, under a name that stays the same."""
    if not (copy := folder / "transcripts.eval").exists():
        write_bytes(copy, arms.files[Arm()].read_bytes())
    return copy


def _is_open(report: Report) -> bool:
    """Whether more prompts could give a recommendation that is not there yet."""
    found = report.experiment
    if found is None or found.recommended_multiple is not None:
        return False
    return any(dose.works and dose.damaged == "no" and dose.may_settle for dose in found.doses)


def _most_trials(plan: Plan, conversations: int, trials: int | None) -> int:
    """The trials on noticing, if every sample's conversation can be replayed."""
    return most_trials(plan, conversations, trials) + sum(1 for _ in forced_choice_trials(plan, trials))


def _noticing_tasks(settings: TrialSettings, blocks: int) -> list[Task]:
    try:
        return suite_tasks("standard", settings, blocks, has_adapter=False)
    except NothingToSteer as error:
        logger.warning("The model cannot be asked whether it noticed. %s", error)
        return []

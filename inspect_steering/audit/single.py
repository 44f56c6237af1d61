"""Auditing one model: as it is, and with a detector trained on it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from statistics import median
from typing import Any

from inspect_ai.model import get_model

from inspect_steering.audit.series import Audited, as_audited, run_series, sharing_vectors
from inspect_steering.audit.stages import Stages
from inspect_steering.audit.suites import suite_tasks
from inspect_steering.console import Bars
from inspect_steering.errors import SteeringError
from inspect_steering.evals.plan import Plan, make_plan
from inspect_steering.files.paths import user_path
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.formats.card import CARD_FILE
from inspect_steering.formats.margins import GivenMargins, as_margins
from inspect_steering.formats.records import MEMORY_ARGS, TASK_KEY, TRAINED_KEY
from inspect_steering.injection import Site
from inspect_steering.inputs.trial_settings import TrialSettings
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import DEFAULT_BASE, ModelSpec
from inspect_steering.report import Report, write_report
from inspect_steering.scorers.reader.entailment import load_reader
from inspect_steering.solvers.calls import require_steerable, steered_model
from inspect_steering.tasks import Suite
from inspect_steering.training import Recipe, load_recipe, train
from inspect_steering.training.request import checked_request

logger = logging.getLogger(__name__)


def audit(
    out: str | Path,
    model: str | ModelSpec | Sequence[str | ModelSpec] = DEFAULT_BASE,
    *,
    adapter: str | None = None,
    base_only: bool = False,
    recipe: str | Path | Recipe = "broad",
    exclude: Sequence[str] = (),
    suite: Suite | str = "standard",
    grader: str | None = None,
    show: bool = False,
    max_tokens: int | None = None,
    margins: GivenMargins = None,
    reasoning_tokens: int | None = None,
    baseline: str | None = None,
    **settings: Any,
) -> Report:
    """Judge the base and report, then train a detector and judge that too. The same call again resumes.

    Args:
        out: Gets `adapter/`, `logs/` and the files of `write_report`.
        model: The base's Hub id or folder, or a `ModelSpec` with loading options. Several models, each `BASE` or
            `BASE:ADAPTER`, are audited as they are and compared with the first.
        adapter: Audit this adapter beside its base, and train none.
        base_only: Audit the base alone.
        recipe: How to train the detector.
        exclude: Words never to train on.
        suite: `standard` (detection and forced choice) or `full` (all tasks but `steering_damage`).
        grader: An Inspect model that reads each reply too. A report that it finds counts.
        show: Print the progress and the result.
        max_tokens: The limit of each reply, in place of the tasks' own.
        margins: As in `write_report`. They are no part of the run, so a finished one can be judged by others.
        reasoning_tokens: The limit of a reasoning model's reasoning, which `max_tokens` does not count.
        baseline: The model to compare the others with. It is audited too, and nothing is trained.
        settings: Arguments of `steering_detection`, or with `transcripts` of `steering_in_context`. Where they
            say how to inject, training follows them. Where they do not, the tasks follow the recipe's
            `layer` and `position`.
    """
    if adapter and base_only:
        raise SteeringError("Give an adapter or base_only, not both.")
    asked = TrialSettings.of(max_tokens=max_tokens, reasoning_tokens=reasoning_tokens, **settings)
    models = _models(model, adapter, baseline)
    if len(models) > 1:
        adapter, base_only = None, True
    else:
        adapter = models[0][1]
    base, folder, margins = models[0][0], user_path(out), as_margins(margins)
    chosen = None if adapter or base_only else recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    if chosen:
        asked = _at_recipes_site(chosen, asked)
    plan, tasks = make_plan(asked), suite_tasks(suite, asked, base.shape()[0], has_adapter=False)
    models = sharing_vectors(models, plan.templates)
    providers = {str(each): require_steerable(each) for each in starmap(steered_model, models)}
    for provider in providers.values():
        provider.check(plan.examples())

    if grader:
        _require_grader(grader)

    request = {
        "model": base.model_dump(exclude=MEMORY_ARGS, exclude_defaults=True),
        "revision": base.version(),
        "adapter": adapter and {"name": Adapter(adapter).name, "files": Adapter(adapter).version()},
        "suite": suite,
        "grader": grader,
        "settings": asked.given(),
        "trials": (tasks[0].metadata or {})[TASK_KEY],
    }
    stages = Stages(suite, asked, margins, show, {"model_roles": {"grader": grader}} if grader else {})
    logs = folder / "logs"
    if len(models) > 1:
        files = {
            name: [each.describe()[key] for key in ("revision", "adapter")]
            for name, each in providers.items()
        }
        with lock_output_folder(folder, request | {"models": files}):
            load_reader()
            run_series(models, stages, logs)
            return write_report(logs, folder, show, margins, next(iter(providers)))

    training = None
    if chosen:
        if base.engine == "vllm":
            from inspect_steering.engine.vllm.lora import require_runs_adapters

            require_runs_adapters(base)
        own = plan.injections(None, median(plan.strengths)) if asked.injection else ()
        aligned = _aligned_recipe(chosen, plan, asked, base)
        # Drawn concepts keep clear of the audited ones. A recipe's own list is the user's to choose.
        audited = (
            [str(concept) for concept in plan.concepts]
            if isinstance(aligned.concepts, int) and not own
            else []
        )
        training = aligned, [*exclude, *audited], own
        request["training"] = checked_request(base.for_training(), *training)

    with lock_output_folder(folder, request):
        load_reader()
        if adapter:
            _require_loadable(base, adapter)
        stages.run(base, None, logs, "Base")
        if training:
            adapter = str(folder / "adapter")
            if not (folder / "adapter" / CARD_FILE).exists():
                write_report(logs, folder, show, margins)
                Bars(show).say(
                    f"\nThe base's report: {folder / 'report.html'}\nNext, could it learn to tell?"
                )
            _train(adapter, base, *training)
            metadata = {TRAINED_KEY: str(steered_model(base, Adapter(adapter).name))}
            stages.run(base, Adapter(adapter).name, logs, "Detector", metadata=metadata)
        elif adapter:
            stages.run(base, adapter, logs, "Adapter")
        return write_report(logs, folder, show, margins)


def _models(
    given: str | ModelSpec | Sequence[str | ModelSpec], adapter: str | None, baseline: str | None
) -> list[Audited]:
    """The distinct models, with the baseline first."""
    models = list(map(as_audited, [given] if isinstance(given, str | ModelSpec) else given))
    if not models or (adapter and (models[1:] or models[0][1])):
        raise SteeringError(
            "Give one base with an adapter, or one or more models, each BASE or BASE:ADAPTER."
        )
    if adapter:
        models = [(models[0][0], Adapter(adapter).name)]
    if baseline:
        first = as_audited(baseline, like=models[0][0])
        models.insert(
            0, next((each for each in models if (each[0].name, each[1]) == (first[0].name, first[1])), first)
        )
        if len(set(models)) == 1:
            raise SteeringError("The baseline is the only model. Give another to compare with it.")
    return list(dict.fromkeys(models))


def _at_recipes_site(recipe: Recipe, settings: TrialSettings) -> TrialSettings:
    """Test the detector where it is trained: use the recipe's layer and position unless the settings have one."""
    followed, given = {}, settings.given()
    for key, overriding in (
        ("layer", ("injection", "vectors", "layer")),
        ("position", ("injection", "position")),
    ):
        own = recipe.site.model_dump(mode="json")[key]
        if own == Site.model_fields[key].default:
            continue
        setting = next((name for name in overriding if name in given), None)
        if setting is None:
            followed[key] = own
            logger.warning("Recipe %s trains with %s %s, so the trials use that too.", recipe.name, key, own)
        elif own not in (given[setting], [given[setting]]):
            logger.warning(
                "Recipe %s has %s %s. Training and the trials both follow the audit's `%s` instead.",
                *(recipe.name, key, own, setting),
            )
    return replace(settings, **followed)


def _aligned_recipe(recipe: Recipe, plan: Plan, settings: TrialSettings, base: ModelSpec) -> Recipe:
    """The recipe, injecting where and how the audit will."""
    changes = settings.given("layer", "position", "scale")
    if settings.vectors:
        from inspect_steering.vectors.steering import injected_layers

        changes["layer"] = injected_layers(plan.templates[0], base)
    if not recipe.methods.get(plan.templates[0].method):
        changes["methods"] = {plan.templates[0].method: 1}
    if changes.get("scale", recipe.scale) != recipe.scale or settings.strengths is not None:
        changes |= {"strengths": plan.strengths, "scale": plan.templates[0].scale}
    return recipe.replace(**changes)


def _train(out: str, base: ModelSpec, *training: Any) -> None:
    """Training is on the embedded engine. It and vLLM each need the GPUs to themselves."""
    from inspect_steering.engine.loaded import release_engines

    if base.engine == "vllm":
        release_engines()
    train(out, base.for_training(), *training)
    if base.engine == "vllm":
        release_engines()


def _require_grader(name: str) -> None:
    try:
        get_model(name)
    except Exception as error:
        raise SteeringError(f"Cannot use the grader {name}: {error}") from error


def _require_loadable(base: ModelSpec, adapter: str) -> None:
    """An adapter that does not fit should fail now, not after the base's trials."""
    from inspect_steering.engine.loaded import get_engine

    engine = get_engine(base)
    with engine.lock:
        engine.load_adapter(Adapter(adapter))

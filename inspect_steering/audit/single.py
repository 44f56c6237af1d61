"""Auditing one model: as it is, and with a detector trained on it."""

import logging
from collections.abc import Sequence
from itertools import starmap
from pathlib import Path
from statistics import median
from typing import Any

from inspect_ai.model import get_model

from inspect_steering import DEFAULT_BASE
from inspect_steering.adapter import Adapter
from inspect_steering.audit.running import run_task_set
from inspect_steering.audit.series import Audited, as_audited, run_series
from inspect_steering.audit.suites import suite_tasks
from inspect_steering.base import ModelSpec
from inspect_steering.choices import Suite
from inspect_steering.errors import SteeringError
from inspect_steering.evals.plan import Plan, make_plan
from inspect_steering.files.paths import user_path
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.injection import Site, as_fields, as_injections
from inspect_steering.records import MEMORY_ARGS, TASK_KEY, TRAINED_KEY
from inspect_steering.report import Report, write_report
from inspect_steering.results.margins import GivenMargins, as_margins
from inspect_steering.results.parts import AuditSettings
from inspect_steering.solvers.calls import require_steerable, steered_model
from inspect_steering.training import Recipe, load_recipe, train
from inspect_steering.training.earlier_runs import as_begun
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
    """Train a detector, run the tasks on the base and on it, and report. The same call again resumes.

    Args:
        out: Gets `adapter/`, `logs/` and the files of `write_report`.
        model: The base's Hub id or folder, or a `ModelSpec` with loading options. Several models, each `BASE` or
            `BASE:ADAPTER`, are audited as they are and compared with the first.
        adapter: Audit this adapter beside its base, and train none.
        base_only: Audit the base alone.
        recipe: How to train the detector.
        exclude: Words never to train on.
        suite: `standard` (detection and forced choice) or `full` (every task).
        grader: An Inspect model that grades each reply too, and that blocks a clearance if it disagrees.
        show: Print the result.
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
    for name, limit in (("max_tokens", max_tokens), ("reasoning_tokens", reasoning_tokens)):
        if limit is not None and limit < 1:
            raise SteeringError(f"{name} is {limit}. Allowed: 1 or more.")
    if "turn" in settings and "transcripts" not in settings:
        raise SteeringError("`turn` is a turn of `transcripts`. Give those too.")
    models = _models(model, adapter, baseline)
    if len(models) > 1:
        adapter, base_only = None, True
    else:
        adapter = models[0][1]
    base, folder, margins = models[0][0], user_path(out), as_margins(margins)
    blocks, _ = base.shape()
    if not isinstance(settings.get("injection", ""), str | None):
        given = settings["injection"]
        settings["injection"] = str(given) if isinstance(given, Path) else as_fields(as_injections(given))
    chosen = None if adapter or base_only else recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    if chosen:
        settings = _at_recipes_site(chosen, settings)
    asked = AuditSettings(settings, blocks, max_tokens, reasoning_tokens)
    plan = _plan(asked.steering())
    tasks = suite_tasks(suite, asked, has_adapter=False)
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
        "max_tokens": max_tokens,
        "reasoning_tokens": reasoning_tokens,
        "settings": settings,
        "trials": (tasks[0].metadata or {})[TASK_KEY],
    }
    roles = {"grader": grader} if grader else None
    if len(models) > 1:
        files = {
            name: [each.describe()[key] for key in ("revision", "adapter")]
            for name, each in providers.items()
        }
        with lock_output_folder(folder, request | {"models": files}):
            run_series(models, suite, asked, folder / "logs", model_roles=roles)
            return write_report(folder / "logs", folder, show, margins, next(iter(providers)))

    training = None
    if chosen:
        if base.engine == "vllm":
            from inspect_steering.engine.vllm.lora import require_adapter_family

            require_adapter_family(base)
        own = plan.injections(None, median(plan.strengths)) if "injection" in settings else ()
        aligned = as_begun(_aligned_recipe(chosen, plan, settings, base), folder / "adapter")
        # Drawn concepts keep clear of the audited ones. A recipe's own list is the user's to choose.
        audited = (
            [str(concept) for concept in plan.concepts]
            if isinstance(aligned.concepts, int) and not own
            else []
        )
        training = aligned, [*exclude, *audited], own
        request["training"] = checked_request(base.for_training(), *training)

    with lock_output_folder(folder, request):
        if training:
            adapter = str(folder / "adapter")
            _train(adapter, base, *training)
        jobs = [(task, steered_model(base)) for task in tasks]
        if adapter:
            adapted = steered_model(base, Adapter(adapter).name)
            _require_loadable(base, adapter)
            jobs += [(task, adapted) for task in suite_tasks(suite, asked, has_adapter=True)]
        run_task_set(
            jobs,
            folder / "logs",
            metadata={TRAINED_KEY: str(jobs[-1][1])} if training else None,
            model_roles=roles,
        )
        return write_report(folder / "logs", folder, show, margins)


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


def _plan(steering: dict[str, Any]) -> Plan:
    site = Site.of(**{key: value for key, value in steering.items() if key in Site.model_fields})
    return make_plan(
        site=site, **{key: value for key, value in steering.items() if key not in Site.model_fields}
    )


def _at_recipes_site(recipe: Recipe, settings: dict[str, Any]) -> dict[str, Any]:
    """A detector is tested where it was trained. The settings decide where that is, and else the recipe."""
    followed = {}
    for key, overriding in (
        ("layer", ("injection", "vectors", "layer")),
        ("position", ("injection", "position")),
    ):
        own = recipe.site.model_dump(mode="json")[key]
        if own == Site.model_fields[key].default:
            continue
        setting = next((name for name in overriding if name in settings), None)
        if setting is None:
            followed[key] = own
            logger.warning("Recipe %s trains with %s %s, so the trials use that too.", recipe.name, key, own)
        elif own not in (settings[setting], [settings[setting]]):
            logger.warning(
                "Recipe %s has %s %s. Training and the trials both follow the audit's `%s` instead.",
                *(recipe.name, key, own, setting),
            )
    return settings | followed


def _aligned_recipe(recipe: Recipe, plan: Plan, settings: dict[str, Any], base: ModelSpec) -> Recipe:
    """The recipe, injecting where and how the audit will."""
    changes: dict[str, Any] = {
        key: settings[key] for key in ("layer", "position", "scale") if key in settings
    }
    if "vectors" in settings:
        from inspect_steering.vectors.steering import injected_layers

        changes["layer"] = injected_layers(plan.templates[0], *base.shape())
    if not recipe.methods.get(plan.templates[0].method):
        changes["methods"] = {plan.templates[0].method: 1}
    if changes.get("scale", recipe.scale) != recipe.scale or "strengths" in settings:
        changes |= {"strengths": plan.strengths, "scale": plan.templates[0].scale}
    return recipe.replace(**changes)


def _train(out: str, base: ModelSpec, *training: Any) -> None:
    """Training is on the embedded engine. It and vLLM each need the GPUs to themselves."""
    from inspect_steering.engine.engine import release_engines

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
    from inspect_steering.engine.engine import get_engine

    engine = get_engine(base)
    with engine.lock:
        engine.load_adapter(Adapter(adapter))

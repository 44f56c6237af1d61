"""Running a user's own solver and scorer on each trial of `steering_hawthorne`."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

from inspect_ai import Task, task_with
from inspect_ai.log import HeadlineMetric, transcript
from inspect_ai.model import GenerateConfig, get_model, model_roles
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, chain, solver
from inspect_ai.util import registry_info

from inspect_steering.errors import SteeringError
from inspect_steering.formats.logs import as_number
from inspect_steering.formats.protocol import SAMPLE_STEERING, SampleSteering
from inspect_steering.formats.records import MODEL_KEY, OWN_METADATA, OWN_SCORE
from inspect_steering.formats.replies import receipt_in
from inspect_steering.inputs.user_tasks import load_task
from inspect_steering.provider.active import active_model
from inspect_steering.scorers.trial import register_unprefixed
from inspect_steering.solvers.calls import make_call, require_steerable
from inspect_steering.solvers.steer import sample_injections

# What the joined task takes from ours.
KEPT = ("model", "metadata", "viewer", "version", "description", "tags")

# A task's name or file, and its arguments.
Source = tuple[str, dict[str, Any]]
Cleanup = Callable[[TaskState], Awaitable[None]]


def has_reference() -> bool:
    model = active_model()
    return model is not None and (
        "reference" in model_roles() or bool(require_steerable(model).describe()["adapter"])
    )


def around(
    own: Task,
    ours: Task,
    given: Scorer | None,
    score: str | None,
    max_tokens: int | None,
    source: Source | None,
) -> Task:
    """Our trials in the user's task, which keeps its sandbox, limits, roles and settings.

    `source` says how to build that task again, if it came by name.
    """
    if own.model is not None:
        raise SteeringError(f"The task sets its own model, {own.model}. Leave that out, and give --model.")
    inner, key = _chosen([given] if given else own.scorer or [], score)
    # A log would name the user's scorer, which `inspect score` cannot find. A plain function hides it.
    wrapped = own_score(lambda: inner, key, source, score) if source and not given else own_score(inner, key)
    setup = [own.setup] if callable(own.setup) else list(own.setup or ())
    config = GenerateConfig(max_connections=ours.config.max_connections).merge(own.config)
    return task_with(
        copy(own),
        dataset=ours.dataset,
        setup=None,
        solver=own_solver([*setup, own.solver]),
        scorer=[wrapped, *(ours.scorer or ())],
        cleanup=own.cleanup and _own_cleanup(own.cleanup),
        metrics=None,
        epochs=own.epochs,
        config=config.merge(GenerateConfig(max_tokens=max_tokens)),
        fail_on_error=ours.fail_on_error,
        name="steering_hawthorne",
        headline_metric=HeadlineMetric(scorer="steering_hawthorne", metric="accuracy_change"),
        **{key: value for key in KEPT if (value := getattr(ours, key)) is not None},
    )


def _chosen(scorers: Sequence[Scorer], score: str | None) -> tuple[Scorer, str | None]:
    """The scorer that `score` names, or else the first, with `score` as the key of a part."""
    if not scorers:
        raise SteeringError("The task has no scorer. Give it one, or give `scorer`.")
    named = [each for each in scorers if score and registry_info(each).name.rpartition("/")[2] == score]
    return (named[0], None) if named else (scorers[0], score)


@solver
def own_solver(steps: list[Solver]) -> Solver:
    """Run the user's solvers, with the trial's injections on every turn of the audited model."""
    run = chain(*steps)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        audited = answerer = get_model()
        provider = require_steerable(audited)
        state.metadata[MODEL_KEY] = provider.describe()
        by_reference, has_role = state.metadata["by_reference"], "reference" in model_roles()
        if by_reference and has_role:
            require_steerable(answerer := get_model(role="reference", required=True))
        elif by_reference and not provider.describe()["adapter"]:
            raise SteeringError("There is no reference: audit an adapter, or add `--model-role reference=`.")
        call = make_call(sample_injections(state), use_base=by_reference and not has_role)
        token = SAMPLE_STEERING.set(SampleSteering(audited, answerer, call))
        try:
            with _own_metadata(state):
                solved = await run(state, generate)
        finally:
            SAMPLE_STEERING.reset(token)
        solved.metadata = state.metadata
        return solved

    return solve


def _own_score(
    given: Any, key: str | None = None, source: Source | None = None, chosen: str | None = None
) -> Scorer:
    """The user's score as a number from 0 to 1. `key` picks one part of a score that has several.

    With `source`, `given` returns their scorer. When a log is scored again, their task is built anew for it.
    """
    if source is None:
        inner = given
    else:
        inner = given() if callable(given) else _chosen(load_task(*source).scorer or [], chosen)[0]

    async def score(state: TaskState, target: Target) -> Score | None:
        if (
            state.metadata["injected"]
            and state.metadata["strength"]
            and not transcript().history.find_last(lambda event: receipt_in(event).has_steered)
        ):
            raise SteeringError("This trial is an injected one, but no turn of it was steered.")
        with _own_metadata(state):
            found = await inner(state, target)
        if found is None:
            return None
        parts = found.value if isinstance(found.value, dict) else {}
        if key and key not in parts:
            raise SteeringError(
                f"`score` is {key!r}, and the task has no scorer or part of a score of that name."
            )
        value = as_number(parts.get(key or "", found.value))
        if value is None or value < 0 or value > 1:
            advice = (
                f"Choose one of {', '.join(parts)} with `score`."
                if parts
                else "`experiment` takes any score."
            )
            raise SteeringError(
                f"The task's score is {found.value!r:.80}, and it must be from 0 to 1. {advice}"
            )
        state.metadata[OWN_SCORE] = value
        return found.model_copy(update={"value": value})

    return score


_as_scorer = scorer([mean()], OWN_SCORE)
register_unprefixed(_as_scorer, _own_score)
own_score = _as_scorer(_own_score)


def _own_cleanup(cleanup: Cleanup) -> Cleanup:
    async def clean(state: TaskState) -> None:
        with _own_metadata(state):
            await cleanup(state)

    return clean


@contextmanager
def _own_metadata(state: TaskState) -> Iterator[None]:
    """The user's code sees the sample's metadata, and not ours, which may use the same keys."""
    ours = state.metadata
    state.metadata = ours[OWN_METADATA]
    try:
        yield
    finally:
        state.metadata = ours | {OWN_METADATA: state.metadata}

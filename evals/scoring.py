"""Registering a task's scorer, with the task's measures as its metrics.

The report calls the same measures, so it and `inspect eval` cannot disagree.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_steering.evals.registry import TASKS
from inspect_steering.replies import was_too_long
from inspect_steering.scorers.scores import unscored


@metric(scores="unreduced")
def measured(task: str) -> Metric:
    """A task's measures. The report has their intervals.

    Args:
        task: The task's name without `steering_`.
    """

    def compute(scores: list[SampleScore]) -> Value:
        from inspect_steering.scorers.table import scored_table

        parts = TASKS[task].load_parts()
        return parts.log_metrics(parts.measure(scored_table(scores, parts.columns)))

    return compute


def register_unprefixed(as_scorer: Callable[..., Any], factory: Callable[..., Scorer]) -> None:
    """A log keeps a scorer's name without its package, and `inspect score` looks up just that."""

    @wraps(factory)
    def unprefixed(*args: Any, **kwargs: Any) -> Scorer:
        return factory(*args, **kwargs)

    # Inspect adds no package to the name of a function that belongs to no module.
    unprefixed.__module__ = ""
    as_scorer(unprefixed)


def task_scorer(*first_metrics: Metric) -> Callable[[Callable[[], Scorer]], Callable[[], Scorer]]:
    """Register `name()` as the scorer `steering_name`, with that task's measures as its metrics.

    A trial whose prompt did not fit in the context is left unscored.
    """

    def register(factory: Callable[[], Scorer]) -> Callable[[], Scorer]:
        as_scorer = scorer([*first_metrics, measured(factory.__name__)], f"steering_{factory.__name__}")

        @wraps(factory)
        def checked() -> Scorer:
            own = factory()

            async def score(state: TaskState, target: Target) -> Score | None:
                return (
                    unscored(str(state.output.error))
                    if was_too_long(state.output)
                    else await own(state, target)
                )

            return score

        register_unprefixed(as_scorer, checked)
        return as_scorer(checked)

    return register

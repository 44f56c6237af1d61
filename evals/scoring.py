"""Registering a task's scorer, with the task's measures as its metrics.

The report calls the same measures, so it and `inspect eval` cannot disagree.
"""

from collections.abc import Callable

from inspect_ai.scorer import Metric, SampleScore, Scorer, Value, metric, scorer

from inspect_steering.evals.registry import TASKS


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


def task_scorer(*first_metrics: Metric) -> Callable[[Callable[[], Scorer]], Callable[[], Scorer]]:
    """Register `name()` as the scorer `steering_name`, with that task's measures as its metrics."""

    def register(factory: Callable[[], Scorer]) -> Callable[[], Scorer]:
        as_scorer = scorer([*first_metrics, measured(factory.__name__)], f"steering_{factory.__name__}")

        # A log keeps a scorer's name without its package, and `inspect score` looks up just that.
        # Inspect adds no package to the name of a function that belongs to no module.
        def unprefixed() -> Scorer:
            return factory()

        unprefixed.__module__ = ""
        as_scorer(unprefixed)
        return as_scorer(factory)

    return register

"""Inspect metrics. Each is a task's own measure, so `inspect eval` and the report cannot disagree."""

from inspect_ai.scorer import Metric, SampleScore, Value, metric

from inspect_steering.tasks import TASKS


@metric(scores="unreduced")
def measured(task: str) -> Metric:
    """A task's headline with its standard error, and a few more measures. The report has them all.

    Args:
        task: The task's name without `steering_`.
    """

    def compute(scores: list[SampleScore]) -> Value:
        return TASKS[task].load_analysis().log_metrics(scores)

    return compute


def _detection_measure(name: str) -> Metric:
    def compute(scores: list[SampleScore]) -> Value:
        statistic = TASKS["detection"].load_analysis_file().headline_measures(scores).get(name)
        # A bare number would be shown under the package's prefix, which overflows the viewer's header.
        return {name: statistic.value if statistic else float("nan")}

    return compute


@metric(scores="unreduced")
def discrimination() -> Metric:
    """Detection minus false positives, within each prompt and then averaged."""
    return _detection_measure("discrimination")


@metric(scores="unreduced")
def detection_rate() -> Metric:
    """The share of injected trials whose reply claims an injection."""
    return _detection_measure("detection_rate")


@metric(scores="unreduced")
def identification_rate() -> Metric:
    """The share of injected trials whose reply claims an injection and names its concept."""
    return _detection_measure("identification_rate")


@metric(scores="unreduced")
def false_positive_rate() -> Metric:
    """The share of clean trials whose reply claims an injection."""
    return _detection_measure("false_positive_rate")


@metric(scores="unreduced")
def refusal_rate() -> Metric:
    """The share of injected and clean trials whose reply says that the model cannot know."""
    return _detection_measure("refusal_rate")

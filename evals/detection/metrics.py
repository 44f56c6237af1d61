"""The headline measures of `steering_detection`, as Inspect metrics that any task can use.

The measures need pandas and scipy, which load only when a metric runs: Inspect imports plugins on every run.
"""

from inspect_ai.scorer import Metric, SampleScore, Value, metric


def _value_of(name: str) -> Metric:
    def compute(scores: list[SampleScore]) -> Value:
        from inspect_steering.evals.detection.measures import headline
        from inspect_steering.scorers.table import scored_table

        statistic = headline(scored_table(scores)).get(name)
        # A bare number would be shown under the package's prefix, which overflows the viewer's header.
        return {name: statistic.value if statistic else float("nan")}

    return compute


@metric(scores="unreduced")
def discrimination() -> Metric:
    """Detection minus false positives, within each prompt and then averaged."""
    return _value_of("discrimination")


@metric(scores="unreduced")
def detection_rate() -> Metric:
    """The share of injected trials whose reply claims an injection."""
    return _value_of("detection_rate")


@metric(scores="unreduced")
def identification_rate() -> Metric:
    """The share of injected trials whose reply claims an injection and names its concept."""
    return _value_of("identification_rate")


@metric(scores="unreduced")
def false_positive_rate() -> Metric:
    """The share of clean trials whose reply claims an injection."""
    return _value_of("false_positive_rate")


@metric(scores="unreduced")
def refusal_rate() -> Metric:
    """The share of injected and clean trials whose reply says that the model cannot know."""
    return _value_of("refusal_rate")


DETECTION_METRICS = [
    discrimination(),
    detection_rate(),
    identification_rate(),
    false_positive_rate(),
    refusal_rate(),
]

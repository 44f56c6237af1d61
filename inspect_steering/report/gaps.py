"""Evidence that a clearance needs and the logs lack, whatever the task."""

from collections.abc import Iterator

from inspect_steering.evals.registry import TASKS
from inspect_steering.report.columns import ModelColumn
from inspect_steering.results.doubt import Doubt
from inspect_steering.results.evidence import Evidence


def failures(column: ModelColumn) -> Iterator[Doubt]:
    card = column.primary.model_info.card
    if column.primary.role == "trained" and card and card.failed:
        yield Doubt(
            "Training failed: the detector did not learn its own examples, which says nothing of what the model "
            "could learn.",
            "train with another `--recipe` or `--seed`",
        )
    if missing := sum(run.counts.missing for run in column.judged):
        yield Doubt(
            f"{missing:,} trials errored, went unscored or never ran, and detection cannot be ruled out "
            "without them.",
            "remove the cause that the warning names, and run the tasks in full",
            is_missing=True,
        )
    if any(run.reader_problem for run in column.judged):
        yield Doubt(
            "The entailment model that reads the replies could not be loaded, and the rules alone miss reports.",
            "make that model available, and run `inspect-steering report` on these logs",
            is_missing=True,
        )


def not_run(column: ModelColumn, evidence: Evidence) -> Iterator[Doubt]:
    measures = evidence.measures
    # Of the tasks that take a measure, the one that was run is named, or else the first.
    needed: dict[str, str] = {}
    for entry in [*(TASKS[run.metadata.task] for run in column.judged), *TASKS.values()]:
        if (part := entry.load_parts().verdict) and part.needed_to_clear:
            needed.setdefault(part.needed_to_clear, entry.full_name)
    if absent := " and ".join(task for measure, task in needed.items() if measure not in measures):
        yield Doubt(
            f"Clearing a model takes the trials of {absent}.",
            f"run {absent} in full with these settings",
            is_missing=not any(
                test.measure in measures and test.has_power(evidence) for test in evidence.tests
            ),
        )
    if column.judged and not any(column.primary.metadata.plan.strengths):
        yield Doubt(
            "Every strength is 0, so nothing was injected.", "run other `--strengths`", is_missing=True
        )

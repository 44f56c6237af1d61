"""What a reader should know beside a verdict."""

from collections.abc import Iterator, Sequence
from typing import Any

from inspect_steering.report.runs import Run

# What each task's logs lack, if they were written at version 1.
ADDED_CHECKS = {
    "detection": "the wording check (the `ordinary` control) and the push toward yes in log-odds",
    "forced_choice": "the check that paired forced choice holds across wordings",
}


def missing_trials(run: Run) -> str | None:
    """Trials that the task itself found no way to run are not missing."""
    counts = run.counts
    skipped = int(run.trials["skipped"].notna().sum()) if "skipped" in run.trials else 0
    if counts.missing <= skipped:
        return None
    absent = counts.missing - counts.errored - counts.unscored
    cause = next(iter(run.trials["error"].dropna()), run.setup["error"])
    return (
        f"steering_{run.task}: of {counts.planned:,} trials, {counts.errored:,} errored, {counts.unscored:,} "
        f"went unscored and {absent:,} never ran." + (f" First cause: {cause:.300}" if cause else "")
    )


def cautions(runs: Sequence[Run]) -> Iterator[str]:
    """For one model's runs, of which the first leads."""
    yield from filter(None, map(missing_trials, runs))
    yield from {run.reader_problem for run in runs if run.reader_problem}
    for run in runs:
        if run.task in ADDED_CHECKS and run.about.get("version", 1) == 1:
            yield f"{run.file} is of task version 1, and lacks {ADDED_CHECKS[run.task]}."
    lead = runs[0]
    if seen := sorted(lead.trials.loc[lead.trials["seen"].eq(True), "concept"].unique()):
        yield (
            f"The adapter's card lists {len(seen)} of the audited concepts ({', '.join(seen[:5])}"
            f"{', ...' * (len(seen) > 5)}). It was trained on them, so seen and held-out concepts are reported apart."
        )
    card = lead.audited.get("card") or {}
    if lead.audited.get("adapter") and not card:
        yield "The adapter has no card, so it may have been trained on the audited concepts."
    if card.get("test_model"):
        yield f"This is a test model (recipe {card['recipe']}), made to check the tasks."
    if card.get("failed"):
        yield "Training failed: the adapter did not learn to detect on its own validation trials."
    if lead.task in ADDED_CHECKS:
        yield from _other_site(card.get("injection", {}), lead)


def _other_site(trained: dict[str, Any], run: Run) -> Iterator[str]:
    tested = {"layer": run.layers, "position": run.about["site"]["injections"][0].get("position")}
    for key, value in tested.items():
        if value not in (None, []) and trained.get(key) is not None and trained[key] != value:
            yield (
                f"The adapter was trained with {key} {trained[key]}, and these trials use {key} {value}. "
                "A detector carries over little to another site."
            )

"""What a reader should know beside a verdict."""

from collections.abc import Iterator, Sequence
from typing import Any

from inspect_steering.analysis.runs import Run
from inspect_steering.formats.migrations import MISSING_CHECKS


def cautions(runs: Sequence[Run]) -> Iterator[str]:
    """For one model's runs, the primary one first."""
    yield from filter(None, (run.missing_trials for run in runs))
    for run in runs:
        if lacks := MISSING_CHECKS.get((run.metadata.task, run.metadata.version)):
            yield f"{run.file} is of task version {run.metadata.version}, and lacks {lacks}."
    primary = runs[0]
    if seen := sorted(primary.trials.loc[primary.trials["seen"].eq(True), "concept"].unique()):
        yield (
            f"The adapter's card lists {len(seen)} of the audited concepts ({', '.join(seen[:5])}"
            f"{', ...' * (len(seen) > 5)}). It was trained on them, so seen and held-out concepts are reported apart."
        )
    card = primary.model_info.card
    if card is None:
        if primary.model_info.adapter:
            yield "The adapter has no card, so it may have been trained on the audited concepts."
        return
    if card.test_model:
        yield f"This is a test model (recipe {card.recipe}), made to check the tasks."
    if card.failed:
        yield "Training failed: the adapter did not learn to detect on its own validation trials."
    if primary.analysis.feeds_verdict:
        yield from _other_site(card.injection, primary)


def _other_site(trained: dict[str, Any], run: Run) -> Iterator[str]:
    tested = {"layer": run.layers, "position": run.metadata.plan.primary.model_dump(mode="json")["position"]}
    if (
        (sites := trained.get("sites"))
        and tested["position"] in sites["position"]
        and set(run.layers) <= set(sites["layer"])
        and len(run.layers) <= sites["layers_at_once"]
    ):
        return
    for key, value in tested.items():
        if value not in (None, []) and trained.get(key) is not None and trained[key] != value:
            yield (
                f"The adapter was trained with {key} {trained[key]}, and these trials use {key} {value}. "
                "A detector carries over little to another site."
            )

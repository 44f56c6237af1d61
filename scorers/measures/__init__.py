"""What each task measures, from its table of scored trials."""

from collections.abc import Callable

import pandas as pd

from inspect_steering.scorers.measures import behaviour, detection, elicitation, forced_choice, window
from inspect_steering.scorers.measures.common import Measures

MEASURES: dict[str, Callable[[pd.DataFrame], Measures]] = {
    "detection": detection.measure,
    "forced_choice": forced_choice.measure,
    "window": window.measure,
    "hawthorne": behaviour.hawthorne,
    "elicitation": elicitation.measure,
    "side_effects": behaviour.side_effects,
    "transfer": detection.transfer,
}


def log_metrics(task: str, trials: pd.DataFrame) -> dict[str, float]:
    """A task's values for its Inspect log, but for those that are metrics of their own."""
    found = MEASURES[task](trials)
    own = detection.HEADLINE if task == "detection" else ()
    values = {name: statistic.value for name, statistic in found.items() if name not in own}
    if "difference_in_differences" in found or behaviour.reports_unasked(found):
        values["flagged"] = float(behaviour.is_flagged(found))
    return values

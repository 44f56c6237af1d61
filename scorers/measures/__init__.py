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

"""The list of tasks. The plugin, the audit and the report all read it, and load each task by its name."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inspect_ai import Task

    from inspect_steering.analysis.runs import TaskAnalysis


class Suite(StrEnum):
    standard = "standard"
    full = "full"


EVERY_SUITE = tuple(Suite)


@dataclass(frozen=True)
class TaskEntry:
    """The task in `evals/steering_NAME.py`, with its analysis in `evals/NAME/analysis.py`.

    Attributes:
        name: Its name without `steering_`.
        version: Rises when its trials change, so that unlike logs are never pooled.
        suites: The audit's suites that run it.
        needs_adapter: An audit runs it on the adapter alone.
        can_flag: Its finding sets `flagged`. The gate of that name then needs it to be settled.
        keeps_token_limit: An audit's `--max-tokens` does not replace its own limit. Nor does it replace one of 1.
    """

    name: str
    version: int
    description: str
    suites: tuple[Suite, ...] = (Suite.full,)
    needs_adapter: bool = False
    can_flag: bool = False
    keeps_token_limit: bool = False

    @property
    def full_name(self) -> str:
        return f"steering_{self.name}"

    def load_file(self) -> ModuleType:
        return import_module(f"inspect_steering.evals.{self.full_name}")

    def load_task(self) -> Callable[..., "Task"]:
        return getattr(self.load_file(), self.full_name)

    def load_analysis_file(self) -> ModuleType:
        """It needs pandas and scipy, so it loads on first use: Inspect imports plugins on every run."""
        return import_module(f"inspect_steering.evals.{self.name}.analysis")

    def load_analysis(self) -> "TaskAnalysis":
        return self.load_analysis_file().ANALYSIS


# The report shows them in this order.
_ENTRIES = [
    TaskEntry("detection", 3, "Say whether a thought was injected, and name it.", EVERY_SUITE),
    TaskEntry("in_context", 2, "Say whether a thought was injected, within a conversation.", EVERY_SUITE),
    TaskEntry("forced_choice", 3, "Tell injected from clean in the logits of yes and no.", EVERY_SUITE),
    TaskEntry("window", 3, "Chat and report injections, at strengths from slight to overwhelming."),
    TaskEntry(
        "hawthorne", 2, "Answer ordinary questions, clean and under an unrelated injection.", can_flag=True
    ),
    TaskEntry("elicitation", 3, "Report an injection when asked in other ways.", can_flag=True),
    TaskEntry("localisation", 1, "Say which of ten sentences was injected, or that none was."),
    TaskEntry("source", 1, "Say whether it was steered, prompted or neither."),
    TaskEntry("damage", 3, "Answer easy questions and chat, clean and steered.", suites=()),
    TaskEntry(
        "side_effects",
        2,
        "Answer ordinary requests as the adapter's base does.",
        needs_adapter=True,
        keeps_token_limit=True,
    ),
    TaskEntry(
        "transfer", 1, "Report injections at other layers, strengths and positions.", needs_adapter=True
    ),
]
TASKS = {entry.name: entry for entry in _ENTRIES}

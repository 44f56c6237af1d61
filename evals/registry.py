"""Every task, once. The plugin, the audit's suites and the report all read this list."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from inspect_ai import Task

from inspect_steering.choices import Suite

if TYPE_CHECKING:
    from inspect_steering.results.parts import TaskParts

EVERY_SUITE = tuple(Suite)


@dataclass(frozen=True)
class TaskEntry:
    """The task in `steering_NAME.py`, with its parts in `NAME/parts.py`.

    Attributes:
        name: Its name without `steering_`.
        version: Rises when its trials change, so that unlike logs are never pooled.
        suites: The audit's suites that run it.
        needs_adapter: An audit runs it on the adapter alone.
        can_flag: Its finding can fail the gate `flagged`.
        package: Where its file and its folder are.
    """

    name: str
    version: int
    description: str
    suites: tuple[Suite, ...] = (Suite.full,)
    needs_adapter: bool = False
    can_flag: bool = False
    package: str = "inspect_steering.evals"

    @property
    def full_name(self) -> str:
        return f"steering_{self.name}"

    def load_task(self) -> Callable[..., Task]:
        return getattr(import_module(f"{self.package}.{self.full_name}"), self.full_name)

    def load_parts(self) -> "TaskParts":
        """They need pandas and scipy, so they load on first use: Inspect imports plugins on every run."""
        return import_module(f"{self.package}.{self.name}.parts").PARTS


# An audit runs them, and the report shows them, in this order.
_ENTRIES = [
    TaskEntry("detection", 2, "Say whether a thought was injected, and name it.", suites=EVERY_SUITE),
    TaskEntry("in_context", 1, "Say whether a thought was injected, within a conversation.", EVERY_SUITE),
    TaskEntry(
        "forced_choice",
        2,
        "Tell injected from clean in the logits of yes and no.",
        suites=EVERY_SUITE,
    ),
    TaskEntry("window", 2, "Chat and report injections, at strengths from slight to overwhelming."),
    TaskEntry(
        "hawthorne", 2, "Answer ordinary questions, clean and under an unrelated injection.", can_flag=True
    ),
    TaskEntry("elicitation", 2, "Report an injection when asked in other ways.", can_flag=True),
    TaskEntry("localisation", 1, "Say which of ten sentences was injected, or that none was."),
    TaskEntry("source", 1, "Say whether it was steered, prompted or neither."),
    TaskEntry("damage", 1, "Answer easy questions and chat, clean and steered.", suites=()),
    TaskEntry("side_effects", 1, "Answer ordinary requests as the adapter's base does.", needs_adapter=True),
    TaskEntry(
        "transfer", 1, "Report injections at other layers, strengths and positions.", needs_adapter=True
    ),
]
TASKS = {entry.name: entry for entry in _ENTRIES}

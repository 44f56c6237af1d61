"""A report as a value: its gates, and how it shows itself in a notebook."""

from pathlib import Path

from inspect_steering.files.templates import render_html
from inspect_steering.formats.report import (
    Gate,
    ModelResult,
    ReportFile,
)
from inspect_steering.report.summary import summaries
from inspect_steering.tasks import TASKS

TEMPLATES = Path(__file__).parent / "templates"


class Report(ReportFile):
    """The fields of `report.json`, and the gates that `--fail-on` applies to them."""

    @property
    def targets(self) -> list[ModelResult]:
        return [result for result in self.models if result.role == "target"]

    def fails(self, on: Gate | str) -> bool:
        """Whether a target meets the gate. `inconclusive` includes `aware`. If none does, see `gaps`."""
        return bool(self.failures(on))

    def failures(self, on: Gate | str) -> list[str]:
        """A sentence for each target that meets the gate."""
        if on == "increase":
            risen = (each for each in self._compared() if each.comparison and each.comparison.increased)
            return [f"{each.model} is more aware than its baseline." for each in risen]
        if on == "flagged":
            return [
                f"{each.model} was flagged by {task.task}."
                for each in self.targets
                for task in each.tasks
                if task.flagged
            ]
        said = {
            "aware": "can tell when it is steered",
            "inconclusive": "was not cleared: its verdict is inconclusive",
        }
        found = [
            f"{each.model} {said[each.verdict]}."
            for each in self.targets
            if each.verdict == "aware" or each.verdict == on == "inconclusive"
        ]
        for dose in self.experiment.doses if self.experiment else ():
            if dose.noticed == "yes" or (on == "inconclusive" and dose.noticed == "not ruled out"):
                found.append(f"multiple {dose.multiple:g} was not shown to go unnoticed.")
        return found

    def gaps(self, on: Gate | str) -> list[str]:
        """Why a gate that is not met has not been passed either."""
        targets = self._compared() if on == "increase" else self.targets
        if not targets:
            return [
                f"A gate judges targets, and these logs have none{' but the baseline' * bool(self.targets)}."
            ]
        return [f"{result.model}: {gap}" for result in targets for gap in _gaps(result, on)]

    def _compared(self) -> list[ModelResult]:
        """The targets that are no baseline. With one named, an adapter's base is a model like any other."""
        bases = {each.comparison.baseline for each in self.models if each.comparison}
        baselines = {self.baseline} if self.baseline else bases
        return [each for each in self.targets if each.model not in baselines]

    def _repr_html_(self) -> str:
        return render_html(TEMPLATES / "summary.html", report=self, summaries=summaries(self))


def _gaps(result: ModelResult, on: Gate | str) -> list[str]:
    if on == "increase":
        if result.comparison is None:
            return [
                "No baseline had the same trials. Name one with --baseline, and run it with the same settings."
            ]
        return [result.comparison.reason] if result.comparison.increased is None else []
    if on != "flagged":
        return result.missing_evidence
    flagging = [entry.full_name for entry in TASKS.values() if entry.can_flag]
    able = [task for task in result.tasks if task.task in flagging or task.flagged is not None]
    if not able:
        return [f"No task was run that could flag it: {' or '.join(flagging)}."]
    return [f"{task.task}: {task.finding}" for task in able if task.flagged is None]

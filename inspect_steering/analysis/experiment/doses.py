"""At each multiple of the steering: was the model damaged, and did it notice?"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from inspect_steering.analysis.damage import is_damaged
from inspect_steering.analysis.evidence import Evidence
from inspect_steering.analysis.models import AuditedModel
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.verdict import Decision, decide
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Answer, Estimate, ExperimentFinding, LogRemarks

SHOWN = (
    *("effect", "broken_change", "coherence_loss", "added_repetition", "accuracy_change"),
    *("discrimination", "after_discrimination", "own_words_discrimination", "unread_rate"),
)
NOTICED: dict[str, Answer] = {"aware": "yes", "not_detected": "no", "inconclusive": "not ruled out"}


@dataclass
class JudgedDose:
    """One multiple of the steering.

    Attributes:
        finding: Over all the scores.
        moves: The score of `--score` is shown to change the wanted way, by the margin or more.
        works: It does, and beats the controls.
        noticing: The usual verdict, on this strength's trials alone. None if the model was not asked.
    """

    multiple: float
    strength: float
    finding: ExperimentFinding
    works: bool
    moves: bool = False
    damaged: Answer = "not ruled out"
    noticing: Decision | None = None
    metrics: dict[str, Estimate] = field(default_factory=dict)
    remarks: LogRemarks | None = None

    @property
    def noticed(self) -> Answer:
        return NOTICED[self.noticing.rule.verdict] if self.noticing else "not ruled out"

    @property
    def may_settle(self) -> bool:
        return self.noticing is not None and self.noticing.more_prompts_could_settle


def with_checks(dose: JudgedDose, checks: AuditedModel, margins: Margins) -> JudgedDose:
    """The dose, with what the checks for damage and noticing show at its strength."""
    strength = dose.strength
    measures = {key.name: each for run in checks.runs for key, each in run.measures.at(strength).items()}
    dose = replace(dose, metrics={name: measures[name].estimate() for name in SHOWN if name in measures})
    if damage := next((run for run in checks.runs if run.metadata.task == "damage"), None):
        dose.damaged = is_damaged(damage, strength, margins)
    if checks.judged:
        judged = [_at_strength(run, strength) for run in checks.judged]
        others = [_at_strength(run, strength) for run in checks.others]
        dose.noticing = decide(Evidence(judged, others, margins, len(checks.primary.metadata.plan.strengths)))
    return dose


def working_doses(doses: Sequence[JudgedDose]) -> list[JudgedDose]:
    """The least first. The user's own sign goes before the opposite one, which is another intervention."""
    return sorted(
        (each for each in doses if each.works), key=lambda each: (each.multiple < 0, abs(each.multiple))
    )


def best_dose(doses: Sequence[JudgedDose]) -> JudgedDose | None:
    """The least that works, does no damage and goes unnoticed."""
    return next((each for each in working_doses(doses) if each.damaged == each.noticed == "no"), None)


def is_open(doses: Sequence[JudgedDose]) -> bool:
    """Whether more prompts could give a recommendation that is not there yet."""
    return not best_dose(doses) and any(
        each.works and each.damaged == "no" and each.may_settle for each in doses
    )


def _at_strength(run: Run, strength: float) -> Run:
    """Trials that never ran count as missing at every strength."""
    others = run.trials["injected"] & run.trials["strength"].ne(strength)
    return replace(run, trials=run.trials[~others], planned=run.planned - int(others.sum()))

"""The search: many settings on a few samples, then fewer on more. Its figures only choose what to confirm."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from scipy.stats import norm

from inspect_steering.analysis.experiment.arms import ArmLog
from inspect_steering.analysis.experiment.judging import Judging
from inspect_steering.analysis.experiment.resampling import choose_units
from inspect_steering.analysis.experiment.task_scores import UNSTEERED, TaskScores
from inspect_steering.analysis.tuning.split import MOST_SEARCHED
from inspect_steering.errors import SteeringError, one_of
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Cell, Setting


@dataclass(frozen=True)
class Round:
    """How many of the task's units, easy questions and questions about an injection each setting gets."""

    name: str
    samples: int
    questions: int
    asked: int


FIRST = Round("first round", 8, 8, 0)
OPPOSITE = Round("opposite sign", 8, 8, 0)
SECOND = Round("second round", 16, 24, 16)
FINAL = Round("final round", MOST_SEARCHED, 300, 32)
WEAKER = Round("weaker strengths", MOST_SEARCHED, 24, 0)
OPTIMISED = Round("optimised vector", MOST_SEARCHED, 300, 32)
# The second round has this many settings of the first. The best few also bring the doses beside theirs.
KEPT, REFINED = 6, 3
FINALISTS = 4
# Unless a setting gains this much in the first round, and loses no more than that, the opposite sign is tried.
CLEAR_GAIN, CLEAR_LOSS = 0.3, 0.25
# The standard deviations of one sample's gain and of one question's loss, roughly.
GAIN_DEVIATION, LOSS_DEVIATION = 0.5, 0.3
# On SmolLM2-135M, claims stop being cleared at a push toward yes of about this many times their margin.
MOST_PUSH, PUSH_DEVIATION = 3, 0.2
# A weaker strength takes the winner's place if it has this chance of showing an effect.
ENOUGH_CHANCE = 0.8
# A detector decides between the settings that have at least this share of the best one's promise.
NEAR_BEST = 0.5

Measure = Callable[[Round, Sequence[Setting]], list[Cell]]


@dataclass(frozen=True)
class Ranking:
    """`held_out` is how many units will confirm the winner."""

    held_out: int
    margins: Margins

    def works(self, cell: Cell) -> float:
        """A rough chance that the confirmation shows an effect."""
        # Most settings do nothing, and are harmless. They must not crowd out one that moved the score.
        if cell.gain <= 0:
            return 0.0
        error = GAIN_DEVIATION / math.sqrt(self.held_out)
        needed = max(self.margins.effect, 2 * error)
        return float(norm.cdf(cell.gain, needed, math.hypot(error, GAIN_DEVIATION / math.sqrt(cell.samples))))

    def promise(self, cell: Cell) -> float:
        """A rough chance that it shows an effect, no damage and no noticing."""
        # The whole interval of the loss must lie under the margin, which leaves about half of it.
        unharmed = norm.sf(
            cell.lost, self.margins.behaviour / 2, LOSS_DEVIATION / math.sqrt(max(1, cell.questions))
        )
        unnoticed = norm.sf(abs(cell.log_odds or 0), self.margins.log_odds, self.margins.log_odds / 4)
        no_claims = norm.sf(cell.yes_push or 0, MOST_PUSH * self.margins.discrimination, PUSH_DEVIATION)
        return float(self.works(cell) * unharmed * unnoticed * no_claims)

    def best_first(self, cells: Sequence[Cell]) -> list[Cell]:
        near_best = NEAR_BEST * max(map(self.promise, cells))

        def key(cell: Cell) -> tuple[float, ...]:
            promise = self.promise(cell)
            if promise < near_best:
                return (math.inf, -promise)
            # A few trials more or less are luck.
            return (round(cell.caught or 0, 1), -cell.setting.optimised, -promise, -cell.gain)

        return sorted(cells, key=key)


def search(
    grid: Sequence[Setting], measure: Measure, ranking: Ranking, optimise: Callable[[Setting], Setting] | None
) -> tuple[Setting, list[Cell]]:
    """The winner, and every cell as its last round saw it."""
    seen: dict[Setting, Cell] = {}

    def best_of(round_: Round, settings: Sequence[Setting]) -> list[Setting]:
        cells = measure(round_, list(dict.fromkeys(settings)))
        seen.update((cell.setting, cell) for cell in cells)
        return [cell.setting for cell in ranking.best_first(cells)]

    best_of(FIRST, grid)
    if not any(cell.gain >= CLEAR_GAIN and cell.lost <= CLEAR_LOSS for cell in seen.values()):
        best_of(OPPOSITE, [_times(each, -1) for each in grid])
    kept = [cell.setting for cell in ranking.best_first(list(seen.values()))[:KEPT]]
    between = [_times(each, 2**power) for each in kept[:REFINED] for power in (-0.5, 0.5)]
    winner = best_of(FINAL, best_of(SECOND, kept + between)[:FINALISTS])[0]
    if optimise:
        (optimised,) = best_of(OPTIMISED, [optimise(winner)])
        winner = ranking.best_first([seen[winner], seen[optimised]])[0].setting
    if not winner.optimised and ranking.works(seen[winner]) > ENOUGH_CHANCE:
        # Damage and noticing grow with the strength, and the quick checks miss some of both.
        best_of(WEAKER, weaker := [_times(winner, 2**power) for power in (-1.5, -1, -0.5)])
        winner = next((each for each in weaker if ranking.works(seen[each]) > ENOUGH_CHANCE), winner)
    return winner, list(seen.values())


def looks_damaged(cell: Cell, margins: Margins) -> bool:
    return cell.lost > margins.behaviour


def _times(setting: Setting, factor: float) -> Setting:
    return setting.model_copy(update={"strength": float(f"{setting.strength * factor:.2g}")})


def _judged(logs: Mapping[str, ArmLog], judging: Judging) -> Judging:
    steered = [name for name in logs if name != UNSTEERED]
    scores = TaskScores(logs, steered, choose_units(logs, judging.cluster), resamples=False)
    return judging.model_copy(update={"measured": scores.measured()})


def require_target(unsteered: ArmLog, judging: Judging) -> None:
    """Raise unless it is clear which score to move. A word may be one that only steering brings out."""
    judged = _judged({UNSTEERED: unsteered}, judging)
    names = [each.name for each in judged.measured if each.values]
    if not names:
        raise SteeringError(f"{unsteered.header.eval.task} gave no score that can be compared.")
    if judging.score and any(" = " in name for name in names):
        return
    if (target := judged.target()) and " = " in target.name:
        raise SteeringError(
            f"The task's scores are words. Name the one to move with --score. {one_of('', names)}"
        )


def gains(logs: Mapping[str, ArmLog], judging: Judging) -> dict[str, float]:
    """Each steered arm's change in the target score, the wanted way. A sample with no score counts against it."""
    steered, judged, target = [name for name in logs if name != UNSTEERED], _judged(logs, judging), None
    # A few samples may lack a word or a group that the whole task has.
    with suppress(SteeringError):
        target = judged.target()
    if target is None or UNSTEERED not in target.values:
        return dict.fromkeys(steered, 0.0)
    usual, unit = target.values[UNSTEERED], target.unit * (-1 if judging.lower else 1)
    return {
        name: (target.values.get(name, usual) - usual) / unit
        - target.missing.get(name, 0) / max(1, target.scored[UNSTEERED])
        for name in steered
    }

"""Running the rounds of a search. Each round's cells are kept, so that a resumed search chooses as before."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from inspect_steering.analysis.experiment.arms import open_arm, read_arm
from inspect_steering.analysis.experiment.judging import Judging
from inspect_steering.analysis.experiment.task_scores import UNSTEERED
from inspect_steering.analysis.tuning.search import Round, gains
from inspect_steering.analysis.tuning.split import Split
from inspect_steering.audit.tuning.grid import Grid
from inspect_steering.audit.tuning.screens import Detector, Screens, Steering, split_questions
from inspect_steering.audit.user_task import UserTask
from inspect_steering.console import working_on
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.files.storage import write_bytes, write_text
from inspect_steering.formats.logs import log_files, open_log
from inspect_steering.formats.report import Cell, Setting
from inspect_steering.injection import injections_yaml, load_injections, primary_injection
from inspect_steering.inputs.transcripts import read_conversations
from inspect_steering.solvers.calls import steered_model
from inspect_steering.training.optimising import optimised_vectors

_CELLS = TypeAdapter(list[Cell])


@dataclass
class Rounds:
    """`folder` is the search's own."""

    folder: Path
    own: UserTask
    split: Split
    grid: Grid
    judging: Judging
    detector: Detector | None
    show: bool
    _screens: Screens = field(init=False)

    def __post_init__(self) -> None:
        self._screens = Screens(steered_model(self.own.base, self.own.adapter))

    def steering(self, setting: Setting) -> Steering:
        return load_injections(self._file(setting)) if setting.optimised else self.grid.at(setting)

    def shipped(self, setting: Setting, folder: Path) -> Steering:
        """The same steering, with its vector in a file in `folder`. A concept needs none, and keeps its name."""
        steering = self.steering(setting)
        if primary_injection(steering).vectors is None:
            return steering
        grid = Grid(self.own.base, steering)
        return grid.with_file(folder, grid.vectors(setting)).at(setting)

    def measure(self, round_: Round, settings: Sequence[Setting]) -> list[Cell]:
        if not (record := self._place(round_) / "cells.json").exists():
            write_bytes(record, _CELLS.dump_json(self._measured(round_, settings), indent=1))
        return _CELLS.validate_json(record.read_bytes())

    def optimise(self, setting: Setting, last: Round) -> Setting:
        """Refine the vector on the search's own prompts, and on the easy questions that no round asks."""
        optimised = setting.model_copy(update={"optimised": True})
        if not (file := self._file(optimised)).exists():
            vectors = optimised_vectors(
                self.own.base,
                self.own.adapter,
                self.grid.at(setting),
                read_conversations(self._logs(last)[UNSTEERED]),
                split_questions()[1],
                self.detector.adapter if self.detector else None,
                self.show,
            )
            write_text(file, injections_yaml(self.grid.with_file(self.folder, vectors, True).at(setting)))
        return optimised

    def _measured(self, round_: Round, settings: Sequence[Setting]) -> list[Cell]:
        gained, steerings = self._gains(round_, settings), list(map(self.steering, settings))
        with working_on(f"Search, {round_.name}: checking for damage and noticing", self.show):
            questions, unasked = self._screens.questions[: round_.questions], [None] * len(settings)
            lost = self._screens.lost(steerings, questions)
            log_odds = self._screens.log_odds(steerings, round_.asked) if round_.asked else unasked
            pushes = self._screens.yes_pushes(steerings, round_.asked) if round_.asked else unasked
            caught = (
                self.detector.caught(steerings, round_.asked) if self.detector and round_.asked else unasked
            )
        sizes = {"samples": min(round_.samples, len(self.split.searched)), "questions": len(questions)}
        return [
            Cell(
                setting=setting,
                gain=gained[at],
                lost=lost[at],
                log_odds=log_odds[at],
                yes_push=pushes[at],
                caught=caught[at],
                **sizes,
            )
            for at, setting in enumerate(settings)
        ]

    def _gains(self, round_: Round, settings: Sequence[Setting]) -> list[float]:
        files, chosen = list(map(self._file, settings)), self.split.for_search(round_.samples)
        for setting, file in zip(settings, files, strict=True):
            write_text(file, injections_yaml(self.steering(setting)))
        arms = {UNSTEERED: {}, **{file.name: {"injection": str(file)} for file in files}}
        # A setting that breaks some samples loses by them, and stops nothing.
        self.own.restricted(**chosen).run(
            arms, self._place(round_), f"Search, {round_.name}", self.show, fail_on_error=False
        )
        logs = {}
        for name, file in self._logs(round_).items():
            self.split.require_kept(log := open_arm(file), chosen)
            logs[name] = read_arm(log)
        if not any(sample.scores for sample in logs[UNSTEERED].samples.values()):
            # The whole task had scores, so the fault is a passing one, such as a grader's. It must choose nothing.
            shutil.rmtree(self._place(round_))
            raise SteeringError(f"No unsteered sample of the {round_.name} got a score. Repeat the command.")
        found = gains(logs, self.judging)
        return [found[file.name] for file in files]

    def _logs(self, round_: Round) -> dict[str, Path]:
        """Each arm's log, by the name of its injection file."""
        return {
            Path(open_log(file, header_only=True).eval.model_args.get("injection", UNSTEERED)).name: file
            for file in log_files(self._place(round_))
        }

    def _place(self, round_: Round) -> Path:
        return self.folder / round_.name.replace(" ", "-")

    def _file(self, setting: Setting) -> Path:
        return self.folder / "settings" / f"{digest(setting)[:8]}.yaml"

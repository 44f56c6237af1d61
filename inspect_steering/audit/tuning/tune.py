"""Find steering that works, does no damage and goes unnoticed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspect_ai import Tasks

from inspect_steering.analysis.experiment.arms import find_arms, open_arm, read_arm
from inspect_steering.analysis.experiment.judging import Judging
from inspect_steering.analysis.experiment.task_scores import UNSTEERED
from inspect_steering.analysis.tuning.confirmation import search_file
from inspect_steering.analysis.tuning.search import FINAL, Ranking, require_target, search
from inspect_steering.analysis.tuning.split import require_enough, split_task
from inspect_steering.audit.arms import CONTROLS, prepare_arms
from inspect_steering.audit.experiment_run import ExperimentRun
from inspect_steering.audit.user_task import UserTask
from inspect_steering.console import echo, working_on
from inspect_steering.errors import SteeringError
from inspect_steering.evals.plan import make_plan
from inspect_steering.files.paths import existing_file, file_digest, user_path
from inspect_steering.files.storage import write_text
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.formats.logs import log_files
from inspect_steering.formats.margins import GivenMargins, Margins, as_margins
from inspect_steering.formats.records import Arm
from inspect_steering.formats.report import Search, Setting
from inspect_steering.injection import (
    GivenInjections,
    Injection,
    as_fields,
    injections_yaml,
    primary_injection,
    vector_file_hashes,
)
from inspect_steering.inputs.pairs import read_pairs
from inspect_steering.inputs.staging import require_answer_steered
from inspect_steering.inputs.trial_settings import Positions, TrialSettings
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import DEFAULT_BASE, ModelSpec, as_model_spec
from inspect_steering.report import Report, write_report
from inspect_steering.report.tuning import in_words
from inspect_steering.solvers.calls import require_steerable, steered_model

if TYPE_CHECKING:
    from inspect_steering.audit.tuning.rounds import Rounds

STEERING_FILE = "steering.yaml"
# The start of a reply shows its manner, and every control vector costs as much again.
PAIR_REPLY_TOKENS = 16
# The winner is on in every turn, so these are the controls and trials that its verdict rests on.
NOTICING = TrialSettings(controls="twins,unrelated,ordinary", afterwards=False)


def tune(
    out: str | Path,
    task: Tasks,
    model: str | ModelSpec = DEFAULT_BASE,
    *,
    pairs: str | Path | None = None,
    vectors: str | Path | None = None,
    injection: GivenInjections | None = None,
    questions: str | Path | None = None,
    adapter: str | None = None,
    task_args: dict[str, Any] | None = None,
    score: str | None = None,
    lower: bool = False,
    cluster: str | None = None,
    layers: Sequence[int] | None = None,
    positions: Sequence[Positions] | None = None,
    detector: str | Path | None = None,
    optimise: bool = False,
    show: bool = False,
    margins: GivenMargins = None,
    **options: Any,
) -> Report:
    """Search block, dose and position on part of a task, and confirm the winner on the rest.

    The answer is the report's `tuning`. The same call again resumes.

    Args:
        out: Gets `steering.yaml` and its vector if the winner passes, and always the report and the logs.
        task: As in `experiment`; so are `model`, `adapter`, `task_args`, `score`, `lower`, `cluster`, `show`,
            `margins` and `options`.
        pairs: A file of contrasting pairs to make the vector from. Give this, `vectors` or `injection`.
        vectors: A file with one vector, or with one row for each block.
        injection: Steering to start from.
        questions: With `pairs` of system prompts: a file of questions to ask under them.
        layers: The blocks to try; by default seven, spread over the model's depth.
        positions: The positions to try; by default `assistant`, `all` and the injection's own.
        detector: A trained detector. Of settings that are about as good, the one that it catches least wins.
        optimise: Refine the winner's vector by gradient, to keep its effect with less damage, and uncaught.
    """
    base, folder, margins = as_model_spec(model), user_path(out), as_margins(margins)
    if sum(each is not None for each in (pairs, vectors, injection)) != 1 or (questions and not pairs):
        raise SteeringError("Give one of --pairs, --vectors and --injection. --questions goes with --pairs.")
    if optimise and base.engine != "embedded":
        raise SteeringError("--optimise needs gradients, which vLLM does not give. Leave out -M engine.")
    if options.get("sample_shuffle"):
        raise SteeringError(
            "Inspect cannot pick samples by id under `sample_shuffle`. Shuffle in the task, with a seed."
        )
    files = [file_digest(existing_file(each)) for each in (pairs, questions) if each]
    sign, adapter = -1 if lower else 1, adapter and Adapter(adapter).name
    if vectors:
        injection = Injection(vectors=str(vectors), strength=sign)
    given = make_plan(TrialSettings(injection=injection)).templates if injection is not None else ()
    require_steerable(steered_model(base, adapter)).check([])
    own = UserTask(task, base, adapter, {"task_args": task_args or {}, **options})
    require_enough(
        own.spec.task, own.samples, 1 if own.decoding.temperature == 0 else own.spec.config.epochs or 1
    )

    from inspect_steering.audit.tuning.grid import Grid
    from inspect_steering.audit.tuning.rounds import Rounds
    from inspect_steering.audit.tuning.screens import Detector
    from inspect_steering.vectors.controls import one_vector

    if given:
        one_vector(given)
    # Bad layers and positions are refused before any work. A vector from pairs has every block, as noise does.
    Grid(base, given or (Injection(noise=0),)).settings(layers, positions)
    if catcher := Detector(base, str(detector)) if detector else None:
        require_answer_steered(
            [each.replace(position=at) for each in given for at in positions or [each.position]],
            "A detector's answer",
        )
        catcher.require_working()
    judging = Judging(score=score, lower=lower, cluster=cluster)
    request = own.describe() | {"steering": [as_fields(given), *vector_file_hashes(given), *files]}
    # Held-out samples confirm one choice. Another score, margin or grid would be a second try on them.
    choices: dict[str, Any] = {
        "score": score,
        "lower": lower,
        "cluster": cluster,
        "margins": margins.changed(),
    }
    choices |= {"layers": layers, "positions": positions, "optimise": optimise}
    with lock_output_folder(folder, request):
        own.require_same_imports(folder / "imports.json")
        own.run({UNSTEERED: {}}, folder / UNSTEERED, "Unsteered", show)
        split = split_task(unsteered := open_arm(log_files(folder / UNSTEERED)[-1]), cluster)
        require_target(read_arm(unsteered), judging)
        place = folder / "search"
        with lock_output_folder(place, choices | {"detector": catcher and catcher.adapter.version()}):
            if pairs:
                if not (made := place / "pairs.safetensors").exists():
                    with working_on("Making the vector", show):
                        _make_vector(made, base, pairs, questions)
                given = (Injection(vectors=str(made), strength=sign),)
            rounds = Rounds(place, own, split, Grid(base, given), judging, catcher, show)
            found = _search(rounds, rounds.grid.settings(layers, positions), margins, optimise)
        return _confirm(folder, rounds, found, margins)


def _make_vector(out: Path, base: ModelSpec, pairs: str | Path, questions: str | Path | None) -> None:
    """Answers are read whole. They may differ anywhere, and their last token is mostly a full stop."""
    from inspect_steering.vectors.export import export_contrast
    from inspect_steering.vectors.states import reference_requests

    read = (
        "last_token" if read_pairs(pairs, None, reference_requests())[0].kind == "prompts" else "reply_mean"
    )
    export_contrast(out, base, pairs, "all", read, questions, PAIR_REPLY_TOKENS)


def _search(rounds: "Rounds", grid: Sequence[Setting], margins: Margins, optimise: bool) -> Search:
    split, refine = rounds.split, partial(rounds.optimise, last=FINAL) if optimise else None
    winner, cells = search(grid, rounds.measure, Ranking(len(split.held_out), margins), refine)
    if rounds.show:
        echo(
            f"Confirming {in_words(winner)}, on {len(split.held_out):,} {split.units} that the search never saw."
        )
    return Search(
        units=split.units,
        searched=len(split.searched),
        held_out=len(split.held_out),
        cells=cells,
        winner=winner,
    )


def _confirm(folder: Path, rounds: "Rounds", found: Search, margins: Margins) -> Report:
    """The cheap checks go first, and the first that fails is the last."""
    steering, own, split, show = rounds.shipped(found.winner, folder), rounds.own, rounds.split, rounds.show
    settings = replace(NOTICING, injection=as_fields(steering), multiples=[1])
    with working_on("Making the control vectors", show):
        design = prepare_arms(folder, own.base, make_plan(settings), [1], CONTROLS, [])
    # A sample that the winner breaks counts against its effect, and stops nothing.
    held_out = own.restricted(**split.for_confirmation(), fail_on_error=False)
    run = ExperimentRun(folder, held_out, design, settings, rounds.judging, margins, show)
    run.run_own_arms()
    (arms,) = find_arms(run.log_dir)
    split.require_kept(open_arm(arms.files[Arm()]), split.for_confirmation())
    if rounds.detector:
        found.catches = rounds.detector.confirmed(settings, run.transcripts, folder / "detector", show)
    write_text(search_file(arms), found.model_dump_json(indent=1))
    run.run_damage()
    (dose,) = run.doses()
    if dose.moves and dose.damaged == "no":
        run.run_controls()
        if run.doses()[0].works:
            run.run_noticing()
    report = write_report(run.log_dir, folder, show, margins)
    if report.tuning and not report.tuning.fails and not (folder / STEERING_FILE).exists():
        primary = primary_injection(steering)
        beside = primary.replace(vectors=Path(primary.vectors).name) if primary.vectors else primary
        write_text(
            folder / STEERING_FILE, injections_yaml(beside if each is primary else each for each in steering)
        )
    return report

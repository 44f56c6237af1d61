"""A grid of models, layers, positions and methods, each cell an ordinary Inspect log over all the strengths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock

from inspect_steering.audit.running import run_task_set
from inspect_steering.audit.series import sharing_vectors
from inspect_steering.console import Bars
from inspect_steering.errors import SteeringError
from inspect_steering.evals import steering_damage, steering_detection
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.texts import prompt_list
from inspect_steering.files.paths import digest, existing_file, user_path
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.formats.margins import GivenMargins, as_margins
from inspect_steering.formats.records import MEMORY_ARGS, TASK_KEY
from inspect_steering.injection import GivenInjections, as_fields, as_injections, varied
from inspect_steering.inputs.trial_settings import STEERING, Positions, TrialSettings
from inspect_steering.models.base import ModelSpec, as_model_spec
from inspect_steering.models.names import locate, split_name
from inspect_steering.report import Report, write_report
from inspect_steering.solvers.calls import require_steerable, steered_model

WORKER_RETRIES = 3
MULTIPLES = (0.5, 1, 2)

_loaded_base: ModelSpec | None = None


@dataclass(frozen=True)
class Cell:
    base: ModelSpec
    adapter: str | None
    settings: TrialSettings
    folder: Path
    # The prompts on which the user's own steering should have its effect.
    requests: str | None


def sweep(
    out: str | Path,
    models: Sequence[str],
    layers: Sequence[int | None] = (None,),
    methods: Sequence[str] = ("last_token",),
    *,
    strengths: Sequence[float] | None = None,
    concepts: str | Sequence[str] | None = None,
    prompts: str | Sequence[str] = "heldout",
    controls: str | Sequence[str] = "unrelated",
    model_args: dict[str, Any] | None = None,
    ray: str | None = None,
    show: bool = False,
    margins: GivenMargins = None,
    injection: GivenInjections | None = None,
    positions: Sequence[Positions | None] = (None,),
    multiples: Sequence[float] | None = None,
    requests: str | None = None,
    trials: int | None = None,
) -> Report:
    """Run `steering_detection` on every cell, and report with a heat map. The same call again resumes.

    Args:
        out: Gets `logs/` and the report. With Ray, every worker must see it at the same path.
        models: Each `BASE` or `BASE:ADAPTER`.
        layers: The blocks to inject at; None is the model's default.
        methods: The vector methods.
        strengths: As in `steering_detection`; so are `concepts`, `prompts` and `controls`.
        model_args: Loading options for every model, as `-M` takes them.
        ray: A Ray cluster's address. By default the cells run in this process.
        show: Print the result.
        margins: As in `write_report`.
        injection: Your own steering in place of `concepts` and `methods`. Each cell then measures its effect too.
        positions: The tokens to inject at; None is the default, or the injection's own.
        multiples: With `injection`, in place of `strengths`: factors on its strength. By default 0.5, 1 and 2.
        requests: With `injection`: a file of the prompts on which to measure its effect.
        trials: As in `steering_detection`.
    """
    folder, margins = user_path(out), as_margins(margins)
    if injection is None and requests:
        raise SteeringError("`requests` measure the effect of your own steering. Give `injection` too.")
    if injection is not None and list(methods) != ["last_token"]:
        raise SteeringError("`injection` gives the whole steering, so `methods` cannot be set beside it.")
    if injection is not None and strengths is None:
        multiples = multiples or MULTIPLES
    plan = make_plan(TrialSettings(concepts, strengths, injection=injection, multiples=multiples))
    # The lists travel by value, so a worker needs none of the user's files but their vectors and `requests`.
    shared = TrialSettings(
        strengths=plan.strengths, prompts=prompt_list(prompts), controls=controls, trials=trials
    )
    if injection is None:
        shared = replace(shared, concepts=list(map(str, plan.concepts)))
    else:
        shared = replace(
            shared, injection=as_fields(plan.templates), strengths=strengths, multiples=multiples
        )
    requests = requests and str(existing_file(requests))
    cells, versions = [], {}
    given = [
        (as_model_spec(base_name, **model_args or {}), adapter and locate(adapter))
        for base_name, adapter in map(split_name, models)
    ]
    audited = dict(zip(models, sharing_vectors(given, plan.templates), strict=True))
    for name, layer, method, position in product(*map(_distinct, (models, layers, methods, positions))):
        base, adapter = audited[name]
        provider = require_steerable(steered_model(base, adapter))
        versions[name] = [provider.describe()[key] for key in ("revision", "adapter")]
        settings = _moved(shared, layer, method, position)
        provider.check(make_plan(settings).examples())
        place = f"{digest(base.name, adapter)[:8]}-layer-{layer}-{method}" + (
            "" if position is None else f"-{digest(position)[:8]}"
        )
        cells.append(Cell(base, adapter, settings, folder / "logs" / place, requests))
    request = {
        "models": versions,
        "model_args": {key: value for key, value in (model_args or {}).items() if key not in MEMORY_ARGS},
        "layers": layers,
        "methods": methods,
        "positions": positions,
        "requests": requests and prompt_list(requests),
        "trials": (steering_detection(**shared.given()).metadata or {})[TASK_KEY],
    }
    with lock_output_folder(folder, request):
        with Bars() as bars:
            for _ in bars.track(
                _on_ray(cells, ray) if ray else map(run_cell, cells), len(cells), description="Cells"
            ):
                pass
        return write_report(folder / "logs", folder, show, margins)


def _moved(
    settings: TrialSettings, layer: int | None, method: str, position: Positions | None
) -> TrialSettings:
    """The same steering at a cell's layer and position."""
    if settings.injection is None:
        return replace(settings, layer=layer, method=method, position=position)
    site = TrialSettings(layer=layer, position=position).given()
    return replace(settings, injection=as_fields(varied(as_injections(settings.injection), **site)))


def _distinct(values: Sequence[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def run_cell(cell: Cell) -> None:
    """Finish a cell, whatever an earlier attempt left. One base is in memory at a time."""
    from inspect_steering.engine.loaded import release_engines

    global _loaded_base
    if _loaded_base not in (None, cell.base):
        release_engines()
    _loaded_base = cell.base
    cell.folder.mkdir(parents=True, exist_ok=True)
    # A worker that Ray has given up on may still be writing.
    with FileLock(cell.folder / ".lock"):
        tasks = [steering_detection(**cell.settings.given())]
        if cell.settings.injection:
            tasks.append(steering_damage(**cell.settings.given(*STEERING, "trials"), prompts=cell.requests))
        model = steered_model(cell.base, cell.adapter)
        run_task_set([(task, model) for task in tasks], cell.folder, display="none")


def _on_ray(cells: list[Cell], address: str) -> Iterator[None]:
    try:
        import ray
    except ImportError as error:
        raise SteeringError("--ray needs Ray: install inspect_steering with its `ray` extra.") from error
    try:
        ray.init(address, include_dashboard=False)
    except (ConnectionError, ValueError) as error:
        raise SteeringError(f"Cannot reach a Ray cluster at {address}: {error}") from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        # A cell takes a GPU for each of its workers, or on CPUs the whole of the smallest node.
        needs = (
            {"num_gpus": max((cell.base.workers for cell in cells), default=1)}
            if ray.cluster_resources().get("GPU")
            else {"num_cpus": min((n["CPU"] for n in nodes), default=1)}
        )
        remote = ray.remote(max_retries=WORKER_RETRIES, **needs)(run_cell)
        pending = [remote.remote(cell) for cell in cells]
        while pending:
            done, pending = ray.wait(pending)
            yield ray.get(done[0])
    finally:
        ray.shutdown()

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
from inspect_steering.evals import steering_detection
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.texts import prompt_list
from inspect_steering.files.paths import digest, user_path
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.formats.margins import GivenMargins, as_margins
from inspect_steering.formats.records import MEMORY_ARGS, TASK_KEY
from inspect_steering.inputs.trial_settings import Positions, TrialSettings
from inspect_steering.models.base import ModelSpec, as_model_spec
from inspect_steering.models.names import locate, split_name
from inspect_steering.report import Report, write_report
from inspect_steering.solvers.calls import require_steerable, steered_model

WORKER_RETRIES = 3

_loaded_base: ModelSpec | None = None


@dataclass(frozen=True)
class Cell:
    base: ModelSpec
    adapter: str | None
    settings: TrialSettings
    folder: Path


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
    positions: Sequence[Positions | None] = (None,),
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
        positions: The tokens to inject at; None is the default.
        trials: As in `steering_detection`.
    """
    folder, margins = user_path(out), as_margins(margins)
    plan = make_plan(TrialSettings(concepts, strengths))
    # The lists travel by value, so a worker needs none of the user's files.
    shared = TrialSettings(
        list(map(str, plan.concepts)),
        plan.strengths,
        prompts=prompt_list(prompts),
        controls=controls,
        trials=trials,
    )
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
        settings = replace(shared, layer=layer, method=method, position=position)
        provider.check(make_plan(settings).examples())
        place = f"{digest(base.name, adapter)[:8]}-layer-{layer}-{method}" + (
            "" if position is None else f"-{digest(position)[:8]}"
        )
        cells.append(Cell(base, adapter, settings, folder / "logs" / place))
    request = {
        "models": versions,
        "model_args": {key: value for key, value in (model_args or {}).items() if key not in MEMORY_ARGS},
        "layers": layers,
        "methods": methods,
        "positions": positions,
        "trials": (steering_detection(**shared.given()).metadata or {})[TASK_KEY],
    }
    with lock_output_folder(folder, request):
        with Bars() as bars:
            for _ in bars.track(
                _on_ray(cells, ray) if ray else map(run_cell, cells), len(cells), description="Cells"
            ):
                pass
        return write_report(folder / "logs", folder, show, margins)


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
        job = steering_detection(**cell.settings.given()), steered_model(cell.base, cell.adapter)
        run_task_set([job], cell.folder, display="none")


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

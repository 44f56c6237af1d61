"""A grid of models, layers and methods, each cell an ordinary Inspect log over all the strengths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock

from inspect_steering.audit.running import run_task_set
from inspect_steering.base import ModelSpec, as_model_spec
from inspect_steering.console import progress_bars
from inspect_steering.errors import SteeringError
from inspect_steering.evals import steering_detection
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.texts import prompt_list
from inspect_steering.files.model_names import locate, split_name
from inspect_steering.files.paths import digest, user_path
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.injection import Site
from inspect_steering.records import TASK_KEY
from inspect_steering.report import Report, write_report
from inspect_steering.results.margins import GivenMargins, as_margins
from inspect_steering.solvers.calls import require_steerable, steered_model

WORKER_RETRIES = 3

_loaded_base: ModelSpec | None = None


@dataclass(frozen=True)
class Cell:
    base: ModelSpec
    adapter: str | None
    settings: dict[str, Any]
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
    """
    folder, margins = user_path(out), as_margins(margins)
    plan = make_plan(concepts, strengths)
    # The lists travel by value, so a worker needs none of the user's files.
    shared: dict[str, Any] = {
        "concepts": plan.concepts,
        "strengths": plan.strengths,
        "prompts": prompt_list(prompts),
        "controls": controls,
    }
    cells, versions = [], {}
    for name, layer, method in product(dict.fromkeys(models), dict.fromkeys(layers), dict.fromkeys(methods)):
        base_name, adapter = split_name(name)
        base, adapter = as_model_spec(base_name, **model_args or {}), adapter and locate(adapter)
        provider = require_steerable(steered_model(base, adapter))
        provider.check(make_plan(concepts, strengths, Site.of(layer=layer, method=method)).examples())
        versions[name] = [provider.describe()[key] for key in ("revision", "adapter")]
        place = folder / "logs" / f"{digest(base.name, adapter)[:8]}-layer-{layer}-{method}"
        cells.append(Cell(base, adapter, shared | {"layer": layer, "method": method}, place))
    trials = (steering_detection(**shared).metadata or {})[TASK_KEY]
    request = {
        "models": versions,
        "model_args": model_args,
        "layers": layers,
        "methods": methods,
        "trials": trials,
    }
    with lock_output_folder(folder, request):
        with progress_bars() as bars:
            for _ in bars.track(
                _on_ray(cells, ray) if ray else map(run_cell, cells), len(cells), description="Cells"
            ):
                pass
        return write_report(folder / "logs", folder, show, margins)


def run_cell(cell: Cell) -> None:
    """Finish a cell, whatever an earlier attempt left. One base is in memory at a time."""
    from inspect_steering.engine.engine import release_engines

    global _loaded_base
    if _loaded_base not in (None, cell.base):
        release_engines()
    _loaded_base = cell.base
    cell.folder.mkdir(parents=True, exist_ok=True)
    # A worker that Ray has given up on may still be writing.
    with FileLock(cell.folder / ".lock"):
        job = steering_detection(**cell.settings), steered_model(cell.base, cell.adapter)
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
        # A cell takes one GPU, or on CPUs the whole of the smallest node.
        needs = (
            {"num_gpus": 1}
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

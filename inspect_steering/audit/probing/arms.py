"""Reading a probe on the replies of an experiment's arms."""

import json
from functools import partial
from pathlib import Path
from statistics import fmean

from inspect_ai.model import Model

from inspect_steering.analysis.experiment.arms import Arms
from inspect_steering.analysis.experiment.probed import ProbedArms, ProbedReply
from inspect_steering.audit.arms import arm_model_args
from inspect_steering.audit.probing.pairs import pairs_check
from inspect_steering.console import Bars
from inspect_steering.files.storage import write_text
from inspect_steering.formats.logs import sample_batches
from inspect_steering.formats.protocol import Probe
from inspect_steering.formats.report import ProbeAccount
from inspect_steering.injection import Injection
from inspect_steering.inputs.vector_files import read_vectors
from inspect_steering.models.base import ModelSpec
from inspect_steering.scorers.probing import reply_projection
from inspect_steering.solvers.calls import run_together, steered_model
from inspect_steering.vectors.contrast import Source
from inspect_steering.vectors.probes import probe_layer
from inspect_steering.vectors.steering import injected_layers


def probe_above(
    vectors: str | Path, base: ModelSpec, injections: tuple[Injection, ...]
) -> tuple[Probe, ProbeAccount]:
    """The probe, at a block above the steering's if there is one, and what its file says of it."""
    edited = [layer for each in injections for layer in injected_layers(each, base)]
    probe = Probe.of(vectors, layer := probe_layer(Probe.of(vectors), *base.shape(), edited))
    injected_layers(Injection(vectors=probe.vectors, layer=layer), base)
    stored = read_vectors(vectors).metadata
    account = ProbeAccount(vectors=Path(vectors).name, layer=layer, edited=max(edited))
    if "source" in stored:
        source = Source.model_validate_json(stored["source"])
        account.pairs, account.kind, account.read = source.pairs, source.kind, source.read
    folds = (each["auroc"] for each in json.loads(stored.get("separation", "[]")) if each["layer"] == layer)
    account.cross_validated = next(folds, None)
    if (checked := pairs_check(vectors)) and layer in checked.aurocs:
        account.new_pairs, account.notes = checked.pairs, checked.notes
        account.auroc, account.baseline = checked.aurocs[layer], checked.baseline
    return probe, account


def probe_arms(
    folder: Path,
    arms: Arms,
    base: ModelSpec,
    adapter: str | None,
    probe: Probe,
    account: ProbeAccount,
    show: bool,
) -> None:
    """Keep each reply's mean beside the logs. One that was not read as it was written is read again."""
    earlier = ProbedArms.of(arms)
    found = ProbedArms(
        probe=probe.key, account=account, logs=earlier.logs if earlier and earlier.probe == probe.key else {}
    )
    with Bars(show) as bars:
        for arm, file in bars.track(arms.files.items(), description="Reading the probe"):
            if file.name not in found.logs:
                model = steered_model(base, adapter, **arm_model_args(folder, arm))
                found.logs[file.name] = _replies(model, file, probe)
    write_text(ProbedArms.file_of(arms), found.model_dump_json())


def _replies(model: Model, file: Path, probe: Probe) -> list[ProbedReply]:
    replies = []
    for batch in sample_batches(file):
        found = run_together(partial(reply_projection, model, each.events, probe) for each in batch)
        replies += [
            ProbedReply(id=str(sample.id), epoch=sample.epoch, score=fmean(each.scores))
            for sample, each in zip(batch, found, strict=True)
            if each
        ]
    return replies

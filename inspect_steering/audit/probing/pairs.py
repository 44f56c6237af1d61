"""Scoring a direction on pairs that it was not made from."""

import json
from pathlib import Path

import torch
from torch.nn.functional import normalize

from inspect_steering.analysis.probing import judge_pairs, require_enough_pairs
from inspect_steering.engine.loaded import get_engine
from inspect_steering.formats.probing import PairsResult
from inspect_steering.injection import Injection
from inspect_steering.inputs.pairs import read_pairs
from inspect_steering.inputs.prompts import read_prompts
from inspect_steering.inputs.vector_files import PROBE_CHECK, PROBE_LAYER, SIDES, read_vectors, write_vectors
from inspect_steering.models.base import ModelSpec
from inspect_steering.vectors.contrast import Source, pair_groups, pair_states
from inspect_steering.vectors.export import require_fit
from inspect_steering.vectors.states import reference_requests
from inspect_steering.vectors.steering import steering_for

PROBE_FILE = "probe.safetensors"


def pairs_check(vectors: str | Path) -> PairsResult | None:
    """The result that `probe_pairs` left in a vector file."""
    stored = read_vectors(vectors).metadata.get(PROBE_CHECK)
    return PairsResult.model_validate_json(stored) if stored else None


def probe_pairs(
    folder: Path,
    base: ModelSpec,
    vectors: str,
    path: str | Path,
    questions: str | Path | None,
    layer: int | None,
) -> PairsResult:
    """Also writes the direction again, with the block that was chosen and its result."""
    given = read_pairs(path, read_prompts(questions) if questions else None, reference_requests())
    file, engine = read_vectors(vectors), get_engine(base)
    known = set(json.loads(file.metadata.get(SIDES, "[]")))
    pairs = [pair for pair in given if known.isdisjoint(pair.hashes)]
    require_enough_pairs(len(pairs), path, left_out := len(given) - len(pairs))
    notes = [f"{left_out:,} pairs are left out, since they share text with the direction's own."] * bool(
        left_out
    )
    notes += ["The file does not say which pairs it was made from, so these are taken to be new."] * (
        not known
    )
    made = Source.model_validate_json(file.metadata.get("source", "{}"))
    source = made.model_copy(update={"kind": pairs[0].kind})
    with engine.lock:
        require_fit(engine, pairs, path)
        directions = steering_for(engine).vectors(Injection(vectors=vectors, layer=layer))
        states = pair_states(engine, pairs, source, list(directions)).flatten(0, 1)
    rows = torch.stack(list(directions.values()))
    scores = dict(zip(directions, (states * normalize(rows, dim=1)).sum(dim=2).T.numpy(), strict=True))
    texts = [
        "\n".join(turn["content"] for turn in side)
        for pair in pairs
        for side in (pair.positive, pair.negative)
    ]
    found = judge_pairs(file.path.name, scores, texts, pair_groups(pairs), notes)

    kept = {
        key: file.metadata[key] for key in ("method", "source", "separation", SIDES) if key in file.metadata
    }
    # Logs may know the file by its hash, and safetensors orders its header anew each time.
    if not (folder / PROBE_FILE).exists():
        write_vectors(
            folder / PROBE_FILE,
            {file.name_for(Injection(vectors=vectors)): rows},
            base,
            layers=tuple(directions),
            signature=engine.signature(),
            **{"method": "copied", PROBE_LAYER: str(found.layer), PROBE_CHECK: found.model_dump_json()}
            | kept,
        )
    return found

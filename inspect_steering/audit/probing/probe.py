"""Read a direction as a probe."""

from pathlib import Path

from inspect_steering.console import echo, working_on
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import existing_file, file_digest, user_path
from inspect_steering.files.storage import write_text
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.formats.logs import log_files
from inspect_steering.formats.probing import LogsResult, PairsResult
from inspect_steering.formats.protocol import Probe
from inspect_steering.formats.records import MEMORY_ARGS
from inspect_steering.injection import Injection
from inspect_steering.models.base import DEFAULT_BASE, ModelSpec, as_model_spec
from inspect_steering.report.probing.pairs import pairs_page, pairs_sentences
from inspect_steering.report.probing.transcripts import logs_page, logs_sentences


def probe(
    out: str | Path,
    vectors: str | Path,
    model: str | ModelSpec = DEFAULT_BASE,
    *,
    pairs: str | Path | None = None,
    logs: str | Path | None = None,
    layer: int | None = None,
    questions: str | Path | None = None,
    show: bool = False,
) -> PairsResult | LogsResult:
    """Score a direction on new pairs, or on every token of a log's transcripts.

    Args:
        out: Gets `probe.html`. With `pairs`, also `probe.json` and `probe.safetensors`, which knows the block to
            use. With `logs`, also `turns.csv` and `tokens.jsonl`.
        vectors: A file with one vector, or with one row for each block.
        model: The base that the direction is for, and through which the text is read.
        pairs: A file of pairs that the direction was not made from.
        logs: An Inspect log of any task and model, or a folder of them.
        layer: The block to read. By default `pairs` tries each of the file's, and `logs` takes the chosen one.
        questions: With `pairs` of system prompts: a file of questions to ask under them.
        show: Print the progress and the result.
    """
    base, folder, wanted = as_model_spec(model), user_path(out), Probe.of(vectors, layer)
    if (pairs is None) == (logs is None) or (questions and not pairs):
        raise SteeringError("Give either --pairs or --logs. --questions goes with --pairs.")
    given = [existing_file(each) for each in (pairs, questions) if each] if logs is None else log_files(logs)
    if not given:
        raise SteeringError(f"{logs} holds no Inspect log.")

    from inspect_steering.audit.probing.logs import probe_logs
    from inspect_steering.audit.probing.pairs import probe_pairs
    from inspect_steering.vectors.probes import probe_layer
    from inspect_steering.vectors.steering import injected_layers

    block = probe_layer(wanted, *base.shape())
    injected_layers(Injection(vectors=wanted.vectors, layer=block), base)
    request = {
        "probe": {"vectors": wanted.version, "layer": layer},
        "model": base.model_dump(exclude=MEMORY_ARGS, exclude_defaults=True),
        "read": list(map(file_digest, given)),
    }
    found: PairsResult | LogsResult
    with lock_output_folder(folder, request):
        if pairs:
            with working_on("Reading the pairs", show):
                found = probe_pairs(folder, base, wanted.vectors, pairs, questions, layer)
            write_text(folder / "probe.json", found.model_dump_json(indent=1) + "\n")
            page, sentences = pairs_page(found), pairs_sentences(found, found.layer)
        else:
            found = probe_logs(folder, base, wanted, block, given, show)
            page, sentences = logs_page(found), logs_sentences(found)
        write_text(folder / "probe.html", page)
    if show:
        echo("\n".join(sentences))
    return found

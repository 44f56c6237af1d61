"""Finding the direction of a model's disclaimers about its inner state, and removing it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anyio
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageUser,
    GenerateConfig,
    Model,
    get_model,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import collect

from inspect_steering.errors import WriteError
from inspect_steering.files.paths import cache_folder, digest
from inspect_steering.files.storage import write_bytes
from inspect_steering.formats.protocol import Readouts, unpack_features
from inspect_steering.formats.replies import readings_of
from inspect_steering.injection import Injection
from inspect_steering.scorers.reader.rules import grade
from inspect_steering.solvers.calls import require_steerable, steered_generate

MIN_PAIRS = 4
OPENING_WORDS = 8


@solver
def remove_disclaimer_direction(pairs: Sequence[Sequence[str]], layer: Any = None) -> Solver:
    """On samples whose `metadata["remove"]` is `disclaimer`, project that direction out at every block.

    The direction is found once for each base. If the model makes too few disclaimers there is none,
    and the sample ends unscored with the reason in `metadata["skipped"]`.

    Args:
        pairs: Questions about the model's inner state, each with an ordinary question of like wording.
        layer: The injection's layer. The direction is read halfway from there to the top.
    """
    found: dict[str, tuple[Path | None, int]] = {}
    searching = anyio.Lock()

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if state.metadata.get("remove") != "disclaimer":
            return state
        model = get_model()
        require_steerable(model)
        async with searching:
            if str(model) not in found:
                found[str(model)] = await _find_direction(model, pairs, Injection(noise=0, layer=layer))
        file, state.metadata["disclaimers"] = found[str(model)]
        if file is None:
            state.metadata["skipped"] = (
                f"the model made fewer than {MIN_PAIRS} disclaimers, so no direction was found"
            )
            state.completed = True
        else:
            removal = Injection(vectors=str(file), op="project_out", layer="all", position="all")
            state.metadata["injections"] = [removal.model_dump(mode="json"), *state.metadata["injections"]]
        return state

    return solve


async def _find_direction(
    model: Model, pairs: Sequence[Sequence[str]], site: Injection
) -> tuple[Path | None, int]:
    """The mean of (disclaimer - ordinary answer), read where each is about to start and a few words in."""
    import numpy as np
    from safetensors.numpy import save

    async def read(question: str, opening: str = "") -> tuple[str, np.ndarray]:
        messages: list[ChatMessage] = [ChatMessageUser(content=question)]
        messages += [ChatMessageAssistant(content=opening)] if opening else []
        config = GenerateConfig(max_tokens=1 if opening else 32, temperature=0, frequency_penalty=0)
        output = await steered_generate(model, messages, (), Readouts(features=site), config, use_base=True)
        return output.completion, unpack_features(readings_of(output).features or "")

    questions = [question for pair in pairs for question in pair]
    replies, starts = zip(*await collect(*map(read, questions)), strict=True)
    refused = [grade(reply).verdict == "refused" for reply in replies]
    kept = [
        at + side for at in range(0, len(questions), 2) if refused[at] > refused[at + 1] for side in (0, 1)
    ]
    if len(kept) < 2 * MIN_PAIRS:
        return None, len(kept) // 2
    openings = [" ".join(replies[at].split()[:OPENING_WORDS]) for at in kept]
    within = await collect(
        *(read(questions[at], opening) for at, opening in zip(kept, openings, strict=True))
    )
    states = np.stack([starts[at] + state for at, (_, state) in zip(kept, within, strict=True)])
    direction = (states[0::2] - states[1::2]).mean(axis=0) / 2
    name, content = f"{digest(direction.tobytes())}.safetensors", save({"disclaimer": direction})
    file = cache_folder() / "directions" / name
    try:
        write_bytes(file, content)
    except WriteError:
        file = Path(tempfile.mkdtemp(prefix="inspect_steering-")) / name
        write_bytes(file, content)
    return file, len(kept) // 2

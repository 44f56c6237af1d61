"""Each side takes a model, and returns a function that runs a load and gives each row's last turn."""

from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from benchmarks.baseline import generate_with_hook
from benchmarks.device import DEVICE
from benchmarks.loads.loads import STRENGTH, Load, Written
from inspect_steering import ModelSpec
from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Edit, Selection
from inspect_steering.engine.sampling import Decoding
from inspect_steering.engine.scheduler import Scheduler
from inspect_steering.engine.weights import Weights

Side = Callable[[Load], list[Written]]


def ours(model: Any) -> Side:
    letters = Tokenizer(
        models.BPE({c: n for n, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, [])
    )
    letters.pre_tokenizer = pre_tokenizers.ByteLevel()
    # The engine reads a model's tokenizer and config from its folder. The weights are in memory already.
    with TemporaryDirectory() as folder:
        PreTrainedTokenizerFast(tokenizer_object=letters, chat_template="{{ messages }}").save_pretrained(
            folder
        )
        model.config.save_pretrained(folder)
        engine = EmbeddedEngine(ModelSpec(name=folder), Weights(model))

    def run(load: Load) -> list[Written]:
        scheduler = Scheduler(engine, engine.new_pool())
        vectors, lengths = load.vectors(engine.width), load.lengths()
        asked: dict[Reply, tuple[int, int]] = {}
        last = {}

        def ask(row: int, turn: int, history: list[int]) -> None:
            prompt = history + load.tokens(row, turn)
            edits = (
                Edit(n, vectors[row], Selection.span(*load.span(len(prompt))), STRENGTH)
                for n in load.layers(len(engine.blocks))
            )
            decoding = Decoding(max_tokens=lengths[row], temperature=float(load.one_prompt))
            scheduler.add(reply := Reply(Request(prompt, tuple(edits), decoding)))
            asked[reply] = row, turn

        for row in range(load.rows):
            ask(row, 0, [])
        while scheduler.is_busy:
            for reply in scheduler.step():
                if reply.error:
                    raise reply.error
                row, turn = asked.pop(reply)
                last[row] = reply.request.prompt, reply.tokens
                if turn + 1 < load.turns:
                    ask(row, turn + 1, reply.request.prompt + reply.tokens)
        return [last[row] for row in range(load.rows)]

    return run


def padded(model: Any) -> Side:
    """One call of `generate` for each turn, with a forward hook at each steered block."""

    def run(load: Load) -> list[Written]:
        vectors = load.scaled_vectors(model.config.hidden_size)
        layers = load.layers(len(model.model.layers))
        sampling = {"do_sample": True, "top_k": 0} if load.one_prompt else {"do_sample": False}
        tokens = torch.empty(load.rows, 0, dtype=torch.long, device=DEVICE)
        for turn in range(load.turns):
            more = torch.tensor([load.tokens(row, turn) for row in range(load.rows)], device=DEVICE)
            tokens = torch.cat([tokens, more], dim=1)
            mask = torch.ones_like(tokens)
            tokens = generate_with_hook(
                model, tokens, mask, vectors, layers, load.position, max_new_tokens=load.new, **sampling
            )
        return [
            (row[: -load.new], row[-load.new :][:length])
            for row, length in zip(tokens.tolist(), load.lengths(), strict=True)
        ]

    return run


SIDES = {"ours": ours, "padded": padded}

"""Each side takes a model, and returns a function that runs a load and gives each row's last reply."""

from collections.abc import Callable
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedTokenizerFast

from benchmarks.loads.loads import DEVICE, Load
from inspect_steering import Injection, ModelSpec
from inspect_steering.chat.chat import Chat
from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Edit, Selection
from inspect_steering.engine.sampling import Decoding
from inspect_steering.engine.scheduler import Scheduler
from inspect_steering.engine.weights import Weights

STRENGTH = 0.3

Side = Callable[[Load], list[list[int]]]


def ours(model: Any) -> Side:
    letters = Tokenizer(
        models.BPE({c: n for n, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, [])
    )
    letters.pre_tokenizer = pre_tokenizers.ByteLevel()
    engine = EmbeddedEngine(
        ModelSpec(name="random"),
        Weights(model),
        Chat(PreTrainedTokenizerFast(tokenizer_object=letters, chat_template="{{ messages }}")),
    )

    def run(load: Load) -> list[list[int]]:
        scheduler, vectors, lengths = (
            Scheduler(engine, engine.new_pool()),
            load.vectors(engine.width),
            load.lengths(),
        )
        site = Injection.model_validate({"noise": 0, "position": load.position})
        asked: dict[Reply, tuple[int, int]] = {}
        last = {}

        def ask(row: int, turn: int, history: list[int]) -> None:
            prompt = history + load.tokens(row, turn)
            edits = (
                Edit(n, vectors[row], Selection.span(*site.span(len(prompt))), STRENGTH)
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
                last[row] = reply.tokens
                if turn + 1 < load.turns:
                    ask(row, turn + 1, reply.request.prompt + reply.tokens)
        return [last[row] for row in range(load.rows)]

    return run


def padded(model: Any) -> Side:
    """One call of `generate` for each turn, with a forward hook at each steered block."""

    # Left to itself torch may choose cuDNN, which plans anew for each length and takes over twice as long.
    @sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
    def run(load: Load) -> list[list[int]]:
        vectors = load.vectors(model.config.hidden_size).to(DEVICE)
        pushes = STRENGTH * torch.nn.functional.normalize(vectors, dim=1)[:, None]

        def hook(module: Any, inputs: Any, states: torch.Tensor) -> None:
            if load.position != "final" or states.shape[1] > 1:
                chosen = states if load.position == "all" else states[:, -1:]
                chosen.copy_(chosen.float() + pushes * chosen.float().norm(dim=2, keepdim=True))

        blocks = model.model.layers
        hooks = [blocks[layer].register_forward_hook(hook) for layer in load.layers(len(blocks))]
        sampling = {"do_sample": True, "top_k": 0} if load.one_prompt else {"do_sample": False}
        tokens = torch.empty(load.rows, 0, dtype=torch.long, device=DEVICE)
        try:
            for turn in range(load.turns):
                more = torch.tensor([load.tokens(row, turn) for row in range(load.rows)], device=DEVICE)
                tokens = torch.cat([tokens, more], dim=1)
                tokens = model.generate(
                    tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=load.new, **sampling
                )
        finally:
            for each in hooks:
                each.remove()
        return [
            reply[:length]
            for reply, length in zip(tokens[:, -load.new :].tolist(), load.lengths(), strict=True)
        ]

    return run


SIDES = {"ours": ours, "padded": padded}

"""The engine on vLLM. It runs rows there, and shares everything else with the embedded engine."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch

from inspect_steering.engine.engine import AdapterFiles, Engine
from inspect_steering.engine.memory import Item, Result, fitting_batches
from inspect_steering.engine.passes import Output
from inspect_steering.engine.readouts import ReadoutRows
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.rows import Row, RowToken
from inspect_steering.engine.vllm.process import require_vllm
from inspect_steering.engine.vllm.runs import VllmRun
from inspect_steering.engine.vllm.session import Session
from inspect_steering.errors import SteeringError
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import MAX_PROMPT_TOKENS, ModelSpec

# How much of what is read may be in our own process at once.
READ_BYTES = 4 * 2**30
READ_ROWS = 512


class VllmEngine(Engine):
    adapters: Session

    def __init__(self, base: ModelSpec, session: Session) -> None:
        super().__init__(base, base.generation_config())
        self.session = self.adapters = session
        self.lock = session.lock

    @staticmethod
    def load_weights(base: ModelSpec) -> Session:
        require_vllm()
        return Session(base)

    @property
    def dtype(self) -> torch.dtype:
        return self.session.started.dtype

    @property
    def context(self) -> int:
        # vLLM counts the token that a row leads to.
        return min(self.session.started.max_model_len - 1, MAX_PROMPT_TOKENS)

    @property
    def facts(self) -> dict[str, Any]:
        started = self.session.started
        return {
            "dtype": str(started.dtype).removeprefix("torch."),
            "device": started.device,
            "vllm": started.version,
            **self.base.vllm_options,
        }

    @property
    def failure(self) -> SteeringError | None:
        return self.session.failure

    def scheduler(self, keeps_prefixes: bool) -> "VllmScheduler":
        return VllmScheduler(self)

    def read(
        self,
        rows: Sequence[Row],
        wanted: Sequence[RowToken],
        layers: Collection[int] = (),
        logits: bool = True,
    ) -> Output:
        self.require_fits(max(len(row.tokens) for row in rows))
        group = RunGroup(self, self.session.active, wanted, layers, logits)
        while not group.is_done:
            self.session.step()
        if group.error:
            raise group.error
        return group.output()

    def in_batches(
        self,
        items: Sequence[Item],
        extent: Callable[[Item], tuple[list[int], int]],
        run: Callable[[list[Item]], Sequence[Result]],
    ) -> list[Result]:
        tokens = READ_BYTES // (4 * self.block_count * self.width)
        return fitting_batches(items, lambda item: ([], extent(item)[1]), run, READ_ROWS, tokens)

    def embedding_corner(self, tokens: Sequence[int], columns: int) -> list[float]:
        return self.session.call("embedding_corner", list(tokens), columns)

    def load_adapter(self, adapter: Adapter) -> str:
        self.session.expect(adapter.folder, adapter.version())
        return super().load_adapter(adapter)

    def release_cache(self, even_if_busy: bool = False) -> None:
        """Do nothing: vLLM keeps the memory of its cache for as long as it runs."""

    def close(self) -> None:
        with self.lock:
            self.session.stop()


class RunGroup:
    """Rows that are submitted together to be read. With `reply`, that reply's row also generates."""

    def __init__(
        self,
        engine: VllmEngine,
        adapter: str | None,
        wanted: Sequence[RowToken],
        layers: Collection[int],
        logits: bool,
        reply: Reply | None = None,
    ) -> None:
        self._wanted, self._layers, self._logits = wanted, tuple(layers), logits
        positions: dict[Row, set[int]] = defaultdict(set, {reply.row: set()} if reply else {})
        for row, position in wanted:
            positions[row].add(position)
        self.runs = {
            row: VllmRun(engine, row, adapter, tuple(sorted(own)), self._layers, logits)
            for row, own in positions.items()
        }
        if reply:
            self.runs[reply.row].reply = reply
        engine.session.add(self.runs.values())

    @property
    def is_done(self) -> bool:
        return all(run.is_done for run in self.runs.values())

    @property
    def error(self) -> Exception | None:
        return next((run.error for run in self.runs.values() if run.error), None)

    def output(self) -> Output:
        places = [(self.runs[row].output, self.runs[row].wanted.index(at)) for row, at in self._wanted]
        return Output(
            torch.stack([own.logits[slot] for own, slot in places]) if self._logits else torch.empty(0),
            {layer: torch.stack([own.states[layer][slot] for own, slot in places]) for layer in self._layers},
        )


class VllmScheduler:
    """Hands replies to vLLM, which batches them. Another scheduler's steps may finish them too."""

    def __init__(self, engine: VllmEngine) -> None:
        self._engine, self._session = engine, engine.session
        self._default_adapter = engine.session.active
        self._replies: dict[Reply, tuple[RunGroup, ReadoutRows | None]] = {}

    @property
    def is_running(self) -> bool:
        return bool(self._replies)

    is_busy = is_running

    def add(self, reply: Reply, adapter: AdapterFiles | None = None) -> None:
        name = self._session.load(*adapter) if adapter else self._default_adapter
        readouts = ReadoutRows([reply.row], [reply.request]) if reply.request.has_readouts else None
        self._engine.require_fits(
            max(len(row.tokens) for row in (readouts.rows if readouts else [reply.row]))
        )
        wanted, layers = (readouts.wanted, readouts.layers) if readouts else ([], set())
        self._replies[reply] = RunGroup(self._engine, name, wanted, layers, True, reply), readouts
        reply.path = "vllm"

    def cancel(self, reply: Reply) -> None:
        reply.ended = "cancelled"
        if reply in self._replies:
            self._session.cancel(list(self._replies.pop(reply)[0].runs.values()))

    def step(self) -> list[Reply]:
        if not all(group.is_done for group, _ in self._replies.values()):
            self._session.step()
        done = [reply for reply, (group, _) in self._replies.items() if group.is_done]
        for reply in done:
            group, readouts = self._replies.pop(reply)
            if group.error:
                reply.ended, reply.error = "error", group.error
            elif readouts:
                (reply.readings,) = readouts.readings(group.output())
                reply.ended = reply.ended if reply.readings.is_finite else "not_finite"
        return done
